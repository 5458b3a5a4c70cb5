//! Gives a channel that receives its buttons, notes what each message is about, and takes the
//! buttons away when a question has been settled, wherever that was.

use std::time::Duration;

use jiff::Timestamp;
use rota_core::base::{Result, later};
use rota_core::display::Times;
use rota_core::notice::notice_body::NoticeBody;
use rota_core::ports::{Channel, Medium, Outgoing, Receiver, SendFault, Sent};
use rota_core::receiving::gate::Chat;
use rota_core::receiving::question::{self, PROPOSAL_LIFE, Question, Subject};
use rota_core::run::{NoticeKind, RunState};
use rota_store::{MessageSubject, Tx};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::store_fault;
use crate::Engine;

/// Between two looks at the open questions, and between two edits.
const PACE: Duration = Duration::from_secs(1);
const AFTER_A_FAULT: Duration = Duration::from_secs(30);

/// A proposal expires without any run changing.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

pub(crate) async fn send_and_note(
    engine: &Engine,
    (name, channel): (&str, &dyn Channel),
    notice: Outgoing<'_>,
    body: NoticeBody,
) -> Result<Sent, SendFault> {
    match channel.receiver().filter(|it| !it.rules().allow.is_empty()) {
        // In a box it adds nothing to the size of other attempts.
        Some(it) => Box::pin(send_for_replies(engine, (name, channel), it, notice, body)).await,
        None => channel.send(notice).await,
    }
}

async fn send_for_replies(
    engine: &Engine,
    (name, channel): (&str, &dyn Channel),
    receiver: &dyn Receiver,
    notice: Outgoing<'_>,
    mut body: NoticeBody,
) -> Result<Sent, SendFault> {
    let (rules, medium) = (receiver.rules().clone(), receiver.medium());
    let known_id = receiver.message_id(notice.id);
    let chat = notice.place.map(|place| place.chat_id.into()).or(rules.chats.first().cloned());
    let (channel_name, chat, now) = (name.to_owned(), chat.unwrap_or_default(), engine.now());
    let must_store = body.kind == NoticeKind::RunWaiting || known_id.is_some();
    let (names, code) = ((channel_name.clone(), chat.clone()), notice.id.to_owned());
    let prepare = move |tx: &mut Tx, now| {
        let chat = Chat { channel: &names.0, rules: &rules, id: &names.1 };
        let question = question_of(tx, (chat, medium), (&code, &mut body), now)?;
        let run_id = body.run.as_ref().map(|run| run.run_id.clone());
        let subject = MessageSubject {
            run_id,
            question: question.as_ref().map(|it| it.code.clone()),
            is_request: false,
        };
        // A reply is then understood even if rota is killed just after it has sent the message.
        if let Some(id) =
            known_id.as_ref().filter(|_| subject.run_id.is_some() || question.is_some())
        {
            tx.put_message_subject([&names.0, &names.1, id], &subject)?;
        }
        let request =
            body.run.as_ref().map(|run| tx.request_of(&run.run_id)).transpose()?.flatten();
        Ok((body, question, request))
    };
    // A question is stored first, since a press can arrive before the service confirms the message.
    let prepared = match must_store {
        true => engine.write(prepare).await,
        false => engine.store.read(move |tx| prepare(tx, now)).await,
    };
    let (body, question, request) = prepared.map_err(store_fault)?;
    let buttons = question.as_ref().map(|it| it.subject.buttons(&it.code)).unwrap_or_default();
    let request = request.filter(|(asked_in, _)| asked_in == name).map(|(_, message)| message);
    let reply_to = body.reply.as_ref().and_then(|reply| reply.to.clone()).or(request);
    let text = json!(body).to_string();
    let sent = channel
        .send(Outgoing { body: &text, buttons: &buttons, reply_to: reply_to.as_deref(), ..notice })
        .await?;

    let (run_id, question) = (body.run.map(|run| run.run_id), question.map(|it| it.code));
    if let Some(message) = sent.message.clone().filter(|_| run_id.is_some() || question.is_some()) {
        // If the store cannot take this, the buttons still work, and only a reply is not understood.
        _ = engine
            .write(move |tx, _| {
                if let Some(code) = &question {
                    tx.put_question_message(code, &message)?;
                }
                let subject = MessageSubject { run_id, question, is_request: false };
                tx.put_message_subject([&channel_name, &chat, &message], &subject)
            })
            .await;
    }
    Ok(sent)
}

/// The question that a notice puts, if the chat may answer it. Its text is then worded for a chat.
fn question_of(
    tx: &mut Tx,
    (chat, medium): (Chat<'_>, Medium),
    (code, body): (&str, &mut NoticeBody),
    now: Timestamp,
) -> Result<Option<Question>> {
    if let Some(code) = body.reply.as_ref().and_then(|reply| reply.question.as_ref()) {
        return tx.question(code);
    }
    let waiting = body.run.as_ref().filter(|_| body.kind == NoticeKind::RunWaiting);
    let (Some(plan), Some((run, wait))) =
        (&body.plan, waiting.and_then(|run| Some((run, run.waiting_for.clone()?))))
    else {
        return Ok(None);
    };
    let spec = tx.revision(&plan.plan_id, run.plan_revision)?;
    let until = Times { zone: spec.zone(), now }.local(wait.until);
    let worded = question::wording(&plan.name, &run.run_id, &wait, &until, medium);
    let Some([text, how]) = worded.filter(|_| chat.check(&spec).is_ok()) else { return Ok(None) };
    let question = Question {
        code: code.into(),
        channel: chat.channel.into(),
        chat: chat.id.into(),
        subject: Subject::Wait { run: run.run_id.clone(), wait },
        text,
        message: None,
        asked_at: now,
        outcome: None,
    };
    body.text = format!("{}\n\n{how}", question.text);
    tx.put_question(&question).map(|()| Some(question))
}

/// What has become of a question, unless it still waits for an answer.
pub(crate) fn outcome_of(
    tx: &mut Tx,
    question: &Question,
    now: Timestamp,
) -> Result<Option<String>> {
    Ok(match &question.subject {
        _ if question.outcome.is_some() => question.outcome.clone(),
        Subject::Plan { .. } => {
            (now > later(question.asked_at, PROPOSAL_LIFE)).then(|| "Not saved in time".into())
        }
        Subject::Wait { run, wait } => match tx.run(run)? {
            Some(run) if run.state.wait().is_some_and(|it| it.digest() == wait.digest()) => None,
            Some(run) => {
                let has_ended = matches!(run.state, RunState::Ended { .. });
                question::outcome_in(&tx.events(run.seq, 0, usize::MAX)?, wait, has_ended)
            }
            None => question::outcome_in(&[], wait, true),
        },
    })
}

pub(crate) async fn close_questions(engine: &Engine, channel: &str, receiver: &dyn Receiver) {
    let mut changes = engine.store.wake_signals().run_changes.subscribe();
    loop {
        if close_settled(engine, channel, receiver).await.is_err() {
            sleep(AFTER_A_FAULT).await;
            continue;
        }
        sleep(PACE).await;
        _ = timeout(LONGEST_WAIT, changes.changed()).await;
    }
}

async fn close_settled(
    engine: &Engine,
    channel: &str,
    receiver: &dyn Receiver,
) -> Result<(), SendFault> {
    let (channel, now) = (channel.to_owned(), engine.now());
    let settled = engine.store.read(move |tx| {
        let open = tx.open_questions(&channel)?.into_iter();
        // A damaged run must not keep the other questions open.
        Ok(Vec::from_iter(open.filter_map(|it| Some((outcome_of(tx, &it, now).ok()??, it)))))
    });
    for (outcome, question) in settled.await.map_err(store_fault)? {
        let Question { code, chat, text, message, asked_at, outcome: stored, .. } = question;
        if stored.is_none() {
            let (code, outcome) = (code.clone(), outcome.clone());
            engine
                .write(move |tx, now| tx.put_outcome(&code, &outcome, now))
                .await
                .map_err(store_fault)?;
        }
        let is_given_up = now > later(asked_at, 2 * PROPOSAL_LIFE);
        match message {
            Some(message) => {
                let closed = receiver
                    .close_question(&chat, &message, &format!("{outcome}.\n\n{text}"))
                    .await;
                closed.or_else(
                    |fault| if fault.passes && !is_given_up { Err(fault) } else { Ok(()) },
                )?;
                sleep(PACE).await;
            }
            // It may still be on its way.
            None if !is_given_up => continue,
            None => {}
        }
        engine.write(move |tx, _| tx.close_question(&code)).await.map_err(store_fault)?;
    }
    Ok(())
}

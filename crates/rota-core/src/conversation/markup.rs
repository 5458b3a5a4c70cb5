//! The markup in which models reason and call tools, where a server has left it in a reply's text.
//!
//! The tags are those of the makers' chat templates. A report may well speak of them, so a tag in
//! Markdown code, or used as a word of a sentence, is ordinary text.

use serde_json::Value;

/// What opens reasoning, and what closes it.
const REASONING: &[(&str, &str)] = &[
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis", "<|end|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
];

/// What opens the answer, after reasoning, and what may close it.
const ANSWERS: &[(&str, &[&str])] = &[
    ("<|channel|>final<|message|>", &["<|return|>", "<|end|>"]),
    ("[BEGIN FINAL RESPONSE]", &["[END FINAL RESPONSE]"]),
];

/// What opens a tool call.
const CALLS: &[&str] = &[
    "<tool_call>",
    "<tool_calls>",
    "<TOOLCALL>",
    "<seed:tool_call>",
    "<minimax:tool_call>",
    "<use_mcp_tool>",
    "<function=",
    "<invoke name=\"",
    "[TOOL_CALLS]",
    "functools[{",
    "<|tool_call>",
    "<|tool_call|>",
    "<|tool_call_start|>",
    "<|tool_call_begin|>",
    "<|tools_prefix|>",
    "<|function_call|>",
    "<|python_tag|>",
    "<|START_ACTION|>",
    "<｜tool▁call▁begin｜>",
    "<｜DSML｜",
    "to=functions.",
];

/// `text` less any reasoning. Text without any is returned exactly.
pub fn without_reasoning(text: &str) -> String {
    let answer = REASONING.iter().fold(final_part(text).to_owned(), without_blocks);
    if answer.len() == text.len() { answer } else { answer.trim().to_owned() }
}

/// Whether the model wrote a tool call as text, which nobody has carried out.
pub fn has_call(text: &str) -> bool {
    let whole = unfenced(text.trim());
    let prose = without_code(whole);
    let opens_a_call = |tag: &&str| {
        let mut rests = prose.match_indices(tag).map(|(at, _)| &whole[at + tag.len()..]);
        rests.any(|rest| !continues_a_sentence(rest))
    };
    CALLS.iter().any(opens_a_call)
        || is_bare_call(whole)
        || whole.lines().next_back().is_some_and(is_bare_call)
}

fn final_part(text: &str) -> &str {
    // A server that drops special tokens leaves only the names of gpt-oss's channels.
    if let Some((_, answer)) =
        text.strip_prefix("analysis").and_then(|rest| rest.rsplit_once("assistantfinal"))
    {
        return answer;
    }
    let marked = ANSWERS.iter().filter(|(open, _)| text.contains(open)).find_map(|(open, ends)| {
        let answer = &text[without_code(text).rfind(open)? + open.len()..];
        Some(ends.iter().find_map(|end| answer.split_once(end)).map_or(answer, |(kept, _)| kept))
    });
    marked.unwrap_or(text)
}

fn without_blocks(text: String, &(open, close): &(&str, &str)) -> String {
    if !text.contains(open) && !text.contains(close) {
        return text;
    }
    let prose = without_code(&text);
    // Some templates end the prompt with the opening tag, so the reply has only the closing one.
    let unopened = &prose[..prose.find(open).unwrap_or(prose.len())];
    let mut ends = unopened.match_indices(close).map(|(at, _)| (at, at + close.len()));
    let is_an_end = |&(at, end): &(usize, usize)| {
        !is_mid_sentence(&text[..at]) || text[end..].starts_with('\n')
    };
    let mut done = ends.find(is_an_end).map_or(0, |(_, end)| end);
    let mut kept = String::new();
    for (start, _) in prose.match_indices(open) {
        if start < done || is_mid_sentence(&text[..start]) {
            continue;
        }
        kept += &text[done..start];
        match text[start..].find(close) {
            Some(length) => done = start + length + close.len(),
            // The model stopped before it came to an answer.
            None if kept.trim().is_empty() => return String::new(),
            None => return kept + &text[start..],
        }
    }
    kept + &text[done..]
}

/// Whether a tag that follows `before` is a word of its sentence.
fn is_mid_sentence(before: &str) -> bool {
    match before.strip_suffix(' ') {
        Some(words) => words.ends_with(|c: char| !c.is_whitespace() && !".!?".contains(c)),
        None => {
            let words = before.strip_suffix(['"', '\'', '(', '“']);
            words.is_some_and(|words| words.is_empty() || words.ends_with([' ', '\n']))
        }
    }
}

/// Whether what follows a tag is prose, and not a tool's name or arguments.
fn continues_a_sentence(rest: &str) -> bool {
    match rest.strip_prefix(' ') {
        Some(words) => words.starts_with(char::is_alphabetic) && !is_tool_name(first_name(words)),
        None => rest.starts_with(['.', ',', ';', ':', ')', '"', '\'', '”', '…']),
    }
}

/// Llama's calls have no tag. They are JSON, or a call in Python's notation.
fn is_bare_call(text: &str) -> bool {
    let text = text.trim();
    let is_call = |call: &Value| {
        let call = if call["function"].is_object() { &call["function"] } else { call };
        call["name"].as_str().is_some_and(is_tool_name)
            && (!call["arguments"].is_null() || !call["parameters"].is_null())
    };
    match serde_json::from_str(text) {
        Ok(Value::Array(calls)) => calls.first().is_some_and(is_call),
        Ok(call) => is_call(&call),
        Err(_) => {
            let call = text.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(text);
            let name = first_name(call);
            is_tool_name(name) && call[name.len()..].starts_with('(') && call.ends_with(')')
        }
    }
}

fn first_name(text: &str) -> &str {
    text.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).next().unwrap_or_default()
}

/// Every tool is offered as `server__tool`.
fn is_tool_name(name: &str) -> bool {
    name.split_once("__").is_some_and(|(server, tool)| !server.is_empty() && !tool.is_empty())
}

/// What is inside the fence, if the text is one block of code and nothing else.
fn unfenced(text: &str) -> &str {
    let inner = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    let code = inner.and_then(|inner| inner.split_once('\n')).map(|(_, code)| code.trim());
    code.filter(|code| !code.contains("```")).unwrap_or(text)
}

/// `text` with spaces in place of its code, so that every place in one is the same in the other.
fn without_code(text: &str) -> String {
    let blank = |text: &str, mark: &str| {
        let mut prose = String::with_capacity(text.len());
        let mut rest = text;
        while let Some((before, code)) = rest.split_once(mark)
            && let Some((code, after)) = code.split_once(mark)
        {
            prose += before;
            prose += &" ".repeat(code.len() + 2 * mark.len());
            rest = after;
        }
        prose + rest
    };
    blank(text, "```").split_inclusive('\n').map(|line| blank(line, "`")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_is_removed_in_each_makers_form() {
        for (written, answer) in [
            ("\n<think>Hm.</think>\n\nYes.", "Yes."),
            ("The user asks.\n</think>\n\nYes.", "Yes."),
            ("The user says \"hi\"</think>Yes.", "Yes."),
            ("I should say so </think>\nYes.", "Yes."),
            ("<think>A `tick.</think>Yes. <think>More?</think>\nNo more.", "Yes. \nNo more."),
            ("Yes.\n<thinking>Was that right?</thinking>", "Yes."),
            ("[THINK]Hm.[/THINK]Yes.", "Yes."),
            ("<seed:think>Hm.</seed:think>Yes.", "Yes."),
            ("◁think▷Hm.◁/think▷Yes.", "Yes."),
            ("<|channel>thought\nHm.\n<channel|>Yes.", "Yes."),
            (
                "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final\
                 <|message|>Yes.<|return|>",
                "Yes.",
            ),
            ("analysisHm.assistantfinalYes.", "Yes."),
            ("Hm.\n[BEGIN FINAL RESPONSE]\nYes.\n[END FINAL RESPONSE]", "Yes."),
            ("<think>Hm.</think>", ""),
            ("<think>Let me see", ""),
            ("<|channel|>analysis<|message|>Let me see", ""),
        ] {
            assert_eq!(without_reasoning(written), answer, "{written}");
        }
    }

    #[test]
    fn a_call_is_seen_in_each_makers_form() {
        for written in [
            "<tool_call>\n{\"name\": \"box__read\", \"arguments\": {}}\n</tool_call>",
            "Let me look <tool_call> {\"name\": \"read\"",
            "<tool_call>read\n<arg_key>path</arg_key>",
            "<function=box__read>\n<parameter=path>\na\n</parameter>\n</function>",
            "[TOOL_CALLS]box__read[ARGS]{}",
            "[TOOL_CALLS] box__read[ARGS]{}",
            "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>box__read<｜tool▁sep｜>{}",
            "<｜DSML｜function_calls>\n<｜DSML｜invoke name=\"box__read\">",
            "<|tool_calls_section_begin|><|tool_call_begin|>functions.box__read:0",
            "<minimax:tool_call>\n<invoke name=\"box__read\">",
            "<|tool_call>call:box__read{}<tool_call|>",
            "<|start|>assistant to=functions.box__read<|channel|>commentary json<|message|>{}",
            "<|python_tag|>brave_search.call(query=\"a\")",
            "I will read it.\n{\"name\": \"box__read\", \"parameters\": {}}",
            "```json\n{\n  \"name\": \"box__read\",\n  \"arguments\": {}\n}\n```",
            "[box__read(path=\"a\")]",
            "rota__finish(status=\"nothing_new\")",
        ] {
            assert!(has_call(written), "{written}");
        }
    }

    #[test]
    fn a_report_about_markup_is_left_alone() {
        for report in [
            "Write <think>so</think>. ",
            "The parser now drops </think> tags, and \"<think>\" too.",
            "Two bugs:\n<think> is never closed.",
            "Issue 7: `</think>` and `<tool_call>{}</tool_call>` leak.",
            "It printed:\n```\nHm.</think>\n<tool_call>{}</tool_call>\n```\nThat is the bug.",
            "- <tool_call> is parsed twice, as is [TOOL_CALLS].",
            "{\"name\": \"Ada\", \"parameters\": {\"height\": 170}}",
            "I called box__read(path) twice.",
            "__init__(self)",
            "analysis of the week: all is well.",
        ] {
            assert_eq!((&*without_reasoning(report), has_call(report)), (report, false));
        }
    }
}

//! What follows a model call that failed.

use super::*;

#[test]
fn by_default_a_fault_that_outlasts_the_retries_is_waited_out() {
    let fault = |kind, after| fails("a", Purpose::Turn, kind, after);
    let again = [fault(Busy, None), retried()].concat();
    let waited_out =
        waited(WaitCause::Outage { services: Vec::new(), is_brief: false, error: String::new() });
    let broken = [fault(ModelFaultKind::Interrupted, None), waited_out.clone()].concat();
    let nine_broken = [&broken[..]; 9].concat();
    check(
        usual,
        &[
            (&[&again, &again, &fault(Busy, None)], "retry until 9"),
            (&[&again, &again, &again, &fault(Busy, None)], "outage until 86400"),
            (&[&fault(Busy, None), &waited_out], "a Turn"),
            (&[&fault(Busy, None), &waited_out, &fault(Busy, None)], "outage until 86400"),
            // The gate has the pause, and puts this call off.
            (&[&fault(Busy, Some(40))], "a Turn"),
            (&[&fault(Busy, Some(90))], "outage until 86400"),
            (&[&nine_broken], "a Turn"),
            (&[&nine_broken, &fault(ModelFaultKind::Interrupted, None)], "failed provider"),
        ],
    );
}

#[test]
fn faults_are_retried_with_back_off_and_then_fail_if_the_plan_counts_retries() {
    let fault = |kind, after| fails("a", Purpose::Turn, kind, after);
    let again = [fault(Busy, None), retried()].concat();
    check(
        |fixture| fixture.spec.policy.retries = Some(3),
        &[
            (&[&fault(Busy, None)], "retry until 1"),
            (&[&again], "a Turn"),
            (&[&again, &fault(Busy, None)], "retry until 3"),
            (&[&again, &again, &fault(Busy, None)], "retry until 9"),
            (&[&again, &again, &again, &fault(Busy, None)], "failed provider"),
            (&[&again, &again, &asks(&[READ]), &done(READ), &fault(Busy, None)], "retry until 1"),
            (&[&fault(Busy, Some(40))], "retry until 40"),
            (&[&fault(Busy, Some(DAY + 1))], "failed provider"),
            (&[&fault(Auth, None)], "failed auth"),
            (&[&fault(Rejected, None)], "failed provider"),
            (&[&fault(Quota, None)], "quota until 300"),
            (&[&fault(Quota, Some(DAY))], "quota until 86400"),
            (&[&fault(Quota, Some(DAY + 1))], "skipped quota"),
            (&[&asks(&[READ]), &done(READ), &fault(Quota, Some(u64::MAX))], "failed quota"),
        ],
    );
}

#[test]
fn a_fallback_takes_over_from_a_model_that_is_down_but_not_from_a_bad_key() {
    let fault = |name, kind| fails(name, Purpose::Turn, kind, None);
    let reset = waited(WaitCause::Quota { provider: "p".into() });
    check(
        |fixture| {
            (fixture.spec.policy.retries, fixture.models) = (Some(0), vec![model("a"), model("b")])
        },
        &[
            (&[&fault("a", Busy)], "b Turn"),
            (&[&fault("a", Quota)], "b Turn"),
            (&[&fault("a", Auth)], "failed auth"),
            (&[&fault("a", Busy), &[called("b", Purpose::Turn)], RESUMED], "b Turn"),
            (&[&fault("a", Busy), &fault("b", Busy)], "failed provider"),
            (&[&fault("a", Quota), &fault("b", Quota)], "quota until 300"),
            (&[&fault("a", Quota), &fault("b", Quota), &reset], "a Turn"),
        ],
    );
    check(|fixture| fixture.models.clear(), &[(&[], "failed configuration")]);
}

#[test]
fn a_summary_that_meets_a_fault_is_itself_retried_and_not_for_ever() {
    let too_long = fails("a", Purpose::Turn, TooLong, None);
    let long = [asks(&[READ]), done(READ), too_long.clone()].concat();
    let busy = fails("a", Purpose::Compact, Busy, None);
    let again = [busy.clone(), retried()].concat();
    let summary = replied(Purpose::Compact, text("So far"), Stop::Complete);
    check(
        usual,
        &[
            (&[&too_long], "failed limit"),
            (&[&long], "a Compact"),
            (&[&long, &again], "a Compact"),
            (&[&long, &again, &again, &again, &busy], "outage until 86400"),
            (&[&long, &summary], "a Turn"),
            (&[&long, &summary, &too_long], "failed limit"),
        ],
    );
}

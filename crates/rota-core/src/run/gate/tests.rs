use super::*;

fn at(millis: u64) -> Timestamp {
    later(Timestamp::UNIX_EPOCH, Duration::from_millis(millis))
}

fn model(name: &str) -> Service {
    Service { name: "mock".into(), model: Some(name.into()) }
}

fn run(id: &str) -> RunId {
    id.to_owned().into()
}

fn after_a_fault(retry_after_secs: Option<u64>) -> Gate {
    let (mut gate, asked) = (Gate::default(), retry_after_secs.map(Duration::from_secs));
    for failed in ["first", "second"] {
        gate.note_fault((&model("a"), &run(failed)), (ModelFaultKind::Busy, asked), "busy", at(0));
    }
    gate
}

/// The instants, of those given, at which a call gets through.
fn admitted(gate: &mut Gate, name: &str, tries: impl Iterator<Item = u64>) -> Vec<u64> {
    tries
        .filter(|millis| gate.enter(&model(name), (&run("third"), true), at(*millis)).is_ok())
        .collect()
}

#[test]
fn a_model_that_is_down_gets_one_probe_at_rising_intervals() {
    let probes = admitted(&mut after_a_fault(None), "a", (0..120_000).step_by(100));
    assert_eq!(probes, [1000, 4000, 13_000, 40_000, 70_000, 100_000]);
}

#[test]
fn an_outage_holds_back_neither_another_model_nor_a_run_that_counts_its_tries() {
    let mut gate = after_a_fault(None);
    assert_eq!(gate.enter(&model("b"), (&run("third"), true), at(0)), Ok(()));
    assert_eq!(gate.enter(&model("a"), (&run("third"), false), at(0)), Ok(()));
}

#[test]
fn the_fault_of_one_run_holds_back_no_other() {
    let (mut gate, fault) = (Gate::default(), (ModelFaultKind::Busy, None));
    assert!(gate.note_fault((&model("a"), &run("first")), fault, "busy", at(0)));
    assert!(gate.enter(&model("a"), (&run("first"), true), at(0)).is_err());
    assert_eq!(gate.enter(&model("a"), (&run("second"), true), at(0)), Ok(()));
}

#[test]
fn a_pause_holds_back_every_call_and_then_sets_a_pace() {
    let mut gate = after_a_fault(Some(2));
    assert!(gate.enter(&model("b"), (&run("third"), false), at(1999)).unwrap_err().is_brief);
    assert_eq!(admitted(&mut gate, "b", (0..2350).step_by(10)), [2000, 2010, 2100, 2200, 2300]);
    assert_eq!(admitted(&mut gate, "b", 12_000..12_005).len(), 5);
    assert!(
        !after_a_fault(Some(61))
            .enter(&model("a"), (&run("third"), true), at(0))
            .unwrap_err()
            .is_brief
    );
}

#[test]
fn runs_that_wait_out_a_pause_come_back_one_after_another() {
    let mut gate = after_a_fault(Some(2));
    assert_eq!([(); 3].map(|()| gate.next_look(&model("a"), at(0))), [2000, 2100, 2200].map(at));
    assert_eq!(after_a_fault(Some(600)).next_look(&model("a"), at(0)), at(30_000));
    assert_eq!(after_a_fault(None).next_look(&model("a"), at(0)), at(1000));
}

#[test]
fn a_gate_is_forgotten_after_a_success_a_long_absence_or_a_step_back_of_the_clock() {
    let mut recovered = after_a_fault(None);
    recovered.note_success(&model("a"));
    assert_eq!(recovered.as_of(at(1)), Gate::default());
    assert_ne!(after_a_fault(None).as_of(at(900_000)), Gate::default());
    assert_eq!(after_a_fault(None).as_of(at(901_000)), Gate::default());
    assert_eq!(after_a_fault(Some(2)).as_of(earlier(at(0), STALE)), Gate::default());
}

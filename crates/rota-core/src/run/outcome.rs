use super::{EndStatus, Reason};

/// How a run ends.
#[derive(Clone, Debug, PartialEq)]
pub struct RunOutcome {
    pub status: EndStatus,
    pub reason: Option<Reason>,
    pub output: Option<String>,
    /// What went wrong and what to do about it.
    pub error: Option<String>,
    /// Whether a service's outage ended it, which says nothing against its plan.
    pub is_outage: bool,
}

impl RunOutcome {
    /// A success. With nothing to say, it is a silent one.
    pub fn succeeded(output: String) -> Self {
        let reason = output.trim().is_empty().then_some(Reason::NothingNew);
        Self { reason, output: Some(output), ..Self::plain(EndStatus::Succeeded) }
    }

    pub fn failed(reason: Reason, error: impl Into<String>) -> Self {
        Self::explained(EndStatus::Failed, reason, error)
    }

    pub fn explained(status: EndStatus, reason: Reason, error: impl Into<String>) -> Self {
        Self { reason: Some(reason), error: Some(error.into()), ..Self::plain(status) }
    }

    pub fn of_an_outage(reason: Reason, error: impl Into<String>) -> Self {
        Self { is_outage: true, ..Self::failed(reason, error) }
    }

    pub fn skipped(reason: Reason) -> Self {
        Self { reason: Some(reason), ..Self::plain(EndStatus::Skipped) }
    }

    pub fn plain(status: EndStatus) -> Self {
        Self { status, reason: None, output: None, error: None, is_outage: false }
    }

    pub fn with_output(self, output: String) -> Self {
        Self { output: Some(output).filter(|output| !output.is_empty()), ..self }
    }
}

//! How servers of the Chat Completions API differ in what they accept, as one table.

use super::names::NameRules;

#[derive(Clone, Copy)]
pub(super) struct Quirks {
    /// The ends of the names of the maker's own hosts.
    hosts: &'static [&'static str],
    /// How its models' names start at any other host, in lower case and with `#` for any digit.
    models: &'static [&'static str],
    /// The field that limits a reply. A server that ignores it has no limit.
    pub(super) limit_field: &'static str,
    pub(super) takes_cache_key: bool,
    pub(super) call_ids: NameRules,
    /// What stands in for the reasoning of a past reply that has none.
    pub(super) missing_reasoning: Option<&'static str>,
    /// What stands in for the signature of a call that another model wrote.
    pub(super) missing_signature: Option<&'static str>,
    /// What the assistant says between a tool's result and a user's message.
    pub(super) reply_after_results: Option<&'static str>,
}

const USUAL: Quirks = Quirks {
    hosts: &[],
    models: &[],
    limit_field: "max_tokens",
    takes_cache_key: false,
    call_ids: NameRules::CHAT_CALL_ID,
    missing_reasoning: None,
    missing_signature: None,
    reply_after_results: None,
};

const MAKERS: &[Quirks] = &[
    Quirks {
        hosts: &[".openai.com", ".openai.azure.com"],
        models: &["gpt-#", "o#"],
        limit_field: "max_completion_tokens",
        takes_cache_key: true,
        ..USUAL
    },
    Quirks {
        hosts: &[".deepseek.com"],
        models: &["deepseek-v#", "deepseek-flash", "deepseek-reasoner"],
        // Some of its models refuse an empty string.
        missing_reasoning: Some(" "),
        ..USUAL
    },
    Quirks {
        hosts: &["generativelanguage.googleapis.com"],
        models: &["gemini-", "models/gemini-", "google/gemini-"],
        missing_signature: Some("skip_thought_signature_validator"),
        ..USUAL
    },
    Quirks {
        hosts: &[".mistral.ai"],
        models: &["mistral", "ministral", "magistral", "devstral", "codestral", "pixtral"],
        call_ids: NameRules::MISTRAL_CALL_ID,
        reply_after_results: Some("I have the results."),
        ..USUAL
    },
    // Groq refuses a field that it does not know, whoever made the model.
    Quirks { hosts: &[".groq.com"], ..USUAL },
];

impl Quirks {
    pub(super) fn of(host: &str, model: &str) -> &'static Self {
        let model = model.to_lowercase().replace(|c: char| c.is_ascii_digit(), "#");
        let by_host = MAKERS.iter().find(|it| it.hosts.iter().any(|end| host.ends_with(end)));
        let by_model = MAKERS.iter().find(|it| it.models.iter().any(|it| model.starts_with(it)));
        by_host.or(by_model).unwrap_or(&USUAL)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_known_host_outweighs_the_models_name() {
        let needs_reasoning = |host, model| Quirks::of(host, model).missing_reasoning.is_some();
        assert!(needs_reasoning("api.deepseek.com", "next"));
        assert!(needs_reasoning("gateway.example", "DeepSeek-V4-Pro"));
        assert!(!needs_reasoning("api.mistral.ai", "deepseek-v4-1-flash-1017"));
        assert!(!needs_reasoning("api.groq.com", "deepseek-v4-pro"));
    }
}

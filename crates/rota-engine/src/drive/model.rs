//! One model call: reserve, call, settle.

use rota_core::catalog::Catalog;
use rota_core::journal::{Event, Purpose};
use rota_core::plan::ModelChoice;
use rota_core::ports::{Completion, ModelRequest};
use rota_core::step::Prompt;

use super::{Driver, Halt};

impl Driver {
    pub(super) async fn call_model(
        &mut self,
        model: ModelChoice,
        purpose: Purpose,
    ) -> Result<(), Halt> {
        let setup = self.setup.clone();
        let (catalog, Some(api)) = (&setup.catalog, setup.models.get(&model.provider)) else {
            return Ok(());
        };
        let Prompt { input_tokens, max_output_tokens, .. } = self.prompt(&model, &purpose);
        let price = catalog.price(&model, input_tokens);
        let reserved_usd = price.map(|price| price.at_most(input_tokens, max_output_tokens.into()));
        self.intend(Event::ModelCalled {
            purpose: purpose.clone(),
            model: model.clone(),
            reserved_usd,
        })
        .await?;

        let prompt = self.prompt(&model, &purpose);
        let request = ModelRequest {
            model: &model.model,
            effort: model.effort.as_deref(),
            service_tier: model.service_tier.as_deref(),
            max_output_tokens,
            system: prompt.system,
            messages: &prompt.messages,
            tools: prompt.tools,
            tool_choice: prompt.tool_choice,
            cache_key: self.row.run.plan_id.as_str(),
        };
        let event = match self.bounded(api.complete(request)).await? {
            Ok(Completion { mut reply, stop, tokens }) => {
                catalog.secrets.mask(&mut reply.text);
                let cost_usd = match tokens {
                    Some(used) => catalog.price(&model, used.input).map(|price| price.of(used)),
                    // A provider that does not say what it used is charged what was held.
                    None => reserved_usd,
                };
                Event::ModelReplied { reply, stop, tokens, cost_usd }
            }
            Err(mut fault) => {
                catalog.secrets.mask(&mut fault.message);
                tracing::warn!(%model, error = fault.message, "a model call failed");
                let retry_after_secs =
                    fault.retry_after.map(|wait| wait.as_secs_f64().ceil() as u64);
                Event::ModelFailed { kind: fault.kind, message: fault.message, retry_after_secs }
            }
        };
        self.record(vec![event]).await
    }

    fn prompt(&self, model: &ModelChoice, purpose: &Purpose) -> Prompt<'_> {
        let offer = self.offering.as_ref().map(|offering| &offering.offer);
        Prompt::of(purpose, &self.state, offer, self.sized().sizes(model))
    }

    /// Asks providers how much their models take, if one of this run's is otherwise unknown.
    pub(super) async fn learn_sizes(&mut self) -> Result<(), Halt> {
        if self.models().iter().any(|model| !self.setup.catalog.knows(model)) {
            let listed = self.engine.listings.complete(self.setup.clone());
            self.listed = Some(self.bounded(listed).await?);
        }
        Ok(())
    }

    /// The catalog to ask for a model's sizes.
    pub(super) fn sized(&self) -> &Catalog {
        &self.listed.as_ref().unwrap_or(&self.setup).catalog
    }
}

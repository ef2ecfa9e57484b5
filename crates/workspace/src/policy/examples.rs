//! Runs a policy pack against its examples.

use purlin_core::Result;
use purlin_core::policy::Pack;
use purlin_policy::Source;
use purlin_policy::examples::Example;

use super::packs::pack_context_of;
use crate::workspace::Workspace;

/// The messages of an example's failures, each after its rule's name.
pub type Failures = Vec<(String, String)>;

/// A pack is started again only for another stack. Also returns the names of its rules.
pub async fn run_all(
    workspace: &Workspace,
    source: &Source,
    examples: &[Example],
) -> Result<(Pack, Vec<String>, Vec<Failures>)> {
    let (mut pack, mut rules, mut outcomes) = (Pack::default(), Vec::new(), Vec::new());
    for alike in examples.chunk_by(|a, b| (&a.stack, &a.tags) == (&b.stack, &b.tags)) {
        let pack_context = pack_context_of(&alike[0].stack, alike[0].tags.clone());
        let running = source.start(&pack_context, &workspace.ui.events()).await?;
        (pack, rules) =
            (running.pack(), running.description.rules.iter().map(|rule| rule.name.clone()).collect());
        for example in alike {
            let run = async {
                let policy = running.configure(pack.clone(), &example.config, &pack_context).await?;
                example.run(policy.as_ref(), &running.description.rules).await
            };
            outcomes.push(run.await.map_err(|error| error.at(example.site.clone()))?);
        }
        running.shut_down().await;
    }
    Ok((pack, rules, outcomes))
}

//! What is different about a deployment under `purlin test`.

use std::sync::{Arc, Mutex};

use purlin_config::stack_file::Address;
use purlin_config::{PurlinFile, StackFile};
use purlin_core::provider::Host;
use purlin_core::{Result, lock};
use purlin_providers::LocalHost;
use purlin_report::Tally;
use purlin_report::text::Palette;
use purlin_testing::chaos::Faults;
use purlin_testing::guard::Guard;
use purlin_testing::mock::MockHost;
use purlin_testing::{Script, intercept};

pub struct TestRun {
    /// The stack whose config the test uses.
    pub model: String,
    providers: TestProviders,
    problems: Mutex<Vec<String>>,
}

#[derive(Clone)]
pub enum TestProviders {
    None,
    Mocks(Arc<Script>),
    Guarded(Arc<Guard>),
    Chaos(Arc<Guard>, Arc<Faults>),
}

impl TestRun {
    pub fn new(model: &str, providers: TestProviders) -> Self {
        Self { model: model.into(), providers, problems: Mutex::default() }
    }

    pub fn is_mocked(&self) -> bool {
        matches!(self.providers, TestProviders::Mocks(_))
    }

    /// A test writes to no environment. On mocks, it also has its own copy of what is shared.
    pub fn adapt(&self, settings: &mut PurlinFile) {
        settings.publish.clear();
        settings.approvals = Default::default();
        settings.shared.take_if(|_| self.is_mocked());
    }

    /// The file is not saved.
    pub fn override_config(&self, file: &mut StackFile, project: &str) -> Result<()> {
        let TestProviders::Mocks(script) = &self.providers else { return Ok(()) };
        let mut config = script.config.iter();
        config.try_for_each(|(key, data)| file.set(&Address::parse(project, key, false)?, data.clone()))
    }

    pub fn host(&self, real: &Arc<LocalHost>) -> Arc<dyn Host> {
        match self.providers.clone() {
            TestProviders::None => real.clone(),
            TestProviders::Mocks(script) => Arc::new(MockHost { real: real.clone(), script }),
            TestProviders::Guarded(guard) => guard.around(real.clone()),
            TestProviders::Chaos(guard, faults) => intercept(guard.around(real.clone()), faults),
        }
    }

    pub fn note(&self, tally: &Tally, expects_no_changes: bool) {
        let errors = tally.errors().map(|error| purlin_report::render_diagnostic(error, Palette::default()));
        let blocking = tally.audit.findings.iter().filter(|finding| finding.blocks());
        let violations =
            blocking.map(|found| format!("{} violates {}: {}", found.urn.name(), found.rule, found.message));
        *lock(&self.problems) =
            errors.chain(violations).chain(tally.changes().filter(|_| expects_no_changes)).collect();
    }

    /// What the last pass reported, without secrets.
    pub fn problems(&self) -> Vec<String> {
        lock(&self.problems).clone()
    }
}

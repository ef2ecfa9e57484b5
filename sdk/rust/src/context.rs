//! Where in the deployment a piece of the program is.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::input::{self, Node};
use crate::protocol::messages::{Log, Outputs, Severity};
use crate::resource::{Kind, Spec};
use crate::session::Session;
use crate::{Config, Input, Json, Options, Resource, Result, tasks, value};

/// The stack, or a component in it. Resources that are declared with it are its children. Cloning is cheap.
#[derive(Clone)]
pub struct Context {
    pub(crate) session: Rc<Session>,
    pub(crate) scope: Rc<Scope>,
}

pub(crate) struct Scope {
    owner: Resource,
    exports: RefCell<BTreeMap<String, Node>>,
}

impl Scope {
    /// It is called at the very end, so that an export from inside a `map` is not missed.
    pub async fn outputs(&self) -> Result<Outputs> {
        let exports = self.exports.take();
        let outputs = input::resolve_fields(&exports, &mut BTreeSet::new()).await;
        Ok(Outputs {
            urn: self.owner.registered().await.urn.clone(),
            outputs: Some(value::to_struct(outputs)?),
        })
    }
}

impl Context {
    pub(crate) fn within(session: &Rc<Session>, owner: Resource) -> Self {
        let scope = Rc::new(Scope { owner, exports: RefCell::default() });
        session.scopes.borrow_mut().push(scope.clone());
        Self { session: session.clone(), scope }
    }

    /// The project's name.
    pub fn project(&self) -> &str {
        &self.session.config.project
    }

    /// The stack's name, such as `dev`.
    pub fn stack(&self) -> &str {
        &self.session.stack
    }

    /// Whether nothing will be changed.
    pub fn is_preview(&self) -> bool {
        self.session.is_preview
    }

    /// The stack's settings.
    pub fn config(&self) -> &Config {
        &self.session.config
    }

    /// The stack or component itself. To depend on a component is to depend on what it has declared so far.
    pub fn resource(&self) -> &Resource {
        &self.scope.owner
    }

    /// Makes this an output of the stack, or of the component.
    pub fn export(&self, name: impl Into<String>, value: impl Input<Json>) {
        self.scope.exports.borrow_mut().insert(name.into(), value.into_property().0);
    }

    /// Declares a component of a type such as `acme:web:Site`, and returns the context for its children and outputs.
    ///
    /// They inherit its providers, protection and transforms. Put `name` in theirs, so that two components can coexist.
    pub fn component(&self, type_token: &str, name: impl Into<String>, options: Options) -> Context {
        let spec = Spec::untyped(type_token, Kind::Component);
        Self::within(&self.session, Resource::declare(self, spec, name.into(), BTreeMap::new(), options))
    }

    /// Logs a message that shows under `--debug`. A secret one is masked.
    pub fn debug(&self, message: impl Input<String>) {
        self.log(Severity::Debug, message.into_property().0);
    }

    /// Logs a message. A secret one is masked.
    pub fn info(&self, message: impl Input<String>) {
        self.log(Severity::Info, message.into_property().0);
    }

    /// Logs a warning. A secret one is masked. For an error, return it.
    pub fn warn(&self, message: impl Input<String>) {
        self.log(Severity::Warning, message.into_property().0);
    }

    fn log(&self, severity: Severity, message: Node) {
        let own = self.clone();
        tasks::spawn(Box::pin(async move {
            let state = value::open(message.resolve(&mut BTreeSet::new()).await);
            let message = match &state.value {
                _ if state.marks.is_secret => "[secret]",
                Some(text) => text.as_str().unwrap_or_default(),
                None => "[unknown]",
            };
            let urn = own.resource().registered().await.urn.clone();
            own.session.engine.log(Log { severity: severity as i32, message: message.into(), urn }).await
        }));
    }
}

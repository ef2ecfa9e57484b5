//! Changing resources that other code declares, such as a component's.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use prost::Message;

use crate::input::{self, Node};
use crate::protocol::Handler;
use crate::protocol::messages::{TransformAnswer, TransformCall, TransformOptions};
use crate::session::Session;
use crate::{Input, Json, Options, Output, Result, value};

pub(crate) type Transform = Rc<dyn Fn(&mut Draft) -> Result>;

/// A resource that is about to be deployed, as [`Options::transform`] sees it.
pub struct Draft {
    type_token: String,
    name: String,
    given: value::Object,
    changed: BTreeMap<String, Node>,
    options: Vec<Options>,
}

impl Draft {
    /// Its type, such as `aws:s3/bucket:Bucket`.
    pub fn type_token(&self) -> &str {
        &self.type_token
    }

    /// Its name in the program.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// An input as it was declared, by the schema's name. It is null if it was left out.
    pub fn input(&self, key: &str) -> Output<Json> {
        Output::of(value::open(self.given.get(key).cloned().unwrap_or_default()))
    }

    /// Replaces an input. `None` takes it away.
    pub fn set_input(&mut self, key: impl Into<String>, value: impl Input<Json>) {
        self.changed.insert(key.into(), value.into_property().0);
    }

    /// Lists are added to its own, and other options replace its own. The parent and the transforms cannot change.
    pub fn add_options(&mut self, options: Options) {
        self.options.push(options);
    }

    pub(crate) fn handler(session: &Rc<Session>, transform: Transform) -> Handler {
        let session = session.clone();
        Rc::new(move |request| {
            let (session, transform) = (session.clone(), transform.clone());
            Box::pin(async move {
                Ok(apply(&session, &transform, TransformCall::decode(&*request)?).await?.encode_to_vec())
            })
        })
    }
}

async fn apply(session: &Rc<Session>, transform: &Transform, call: TransformCall) -> Result<TransformAnswer> {
    let TransformCall { type_token, name, properties, mut options } = call;
    let given = value::from_struct(properties);
    let mut draft = Draft { type_token, name, given, changed: BTreeMap::new(), options: Vec::new() };
    transform(&mut draft)?;
    let mut needs = BTreeSet::new();
    draft.given.retain(|key, _| !draft.changed.contains_key(key));
    draft.given.extend(input::resolve_fields(&draft.changed, &mut needs).await);
    // One message after another is read as the two merged, which keeps the fields that are not known here.
    TransformOptions { depends_on: needs.into_iter().collect(), ..TransformOptions::default() }
        .encode(&mut options)?;
    for added in &draft.options {
        let mut added = added.resolve(session).await?;
        let package = draft.type_token.split(':').next().unwrap_or_default();
        added.provider = added.providers.get(package).cloned().unwrap_or_default();
        TransformOptions::from(added).encode(&mut options)?;
    }
    Ok(TransformAnswer { properties: Some(value::to_struct(draft.given)?), options })
}

//! Code that purlin calls around a resource's steps.

use std::rc::Rc;

use prost::Message;

use crate::protocol::Handler;
use crate::protocol::messages::{ErrorHookCall, HookAnswer, HookCall, HookNames, RegisterHook};
use crate::{Context, Json, Output, Result, value};

/// For [`Options::hook`](crate::Options::hook).
#[derive(Clone, Debug)]
pub struct Hook(pub(crate) Output<String>);

/// For [`Options::on_error`](crate::Options::on_error).
#[derive(Clone, Debug)]
pub struct ErrorHook(pub(crate) Output<String>);

/// When a hook runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Moment {
    BeforeCreate,
    AfterCreate,
    BeforeUpdate,
    AfterUpdate,
    BeforeDelete,
    AfterDelete,
}

/// The resource that a hook is called for. Its secrets are in clear, so it has no `Debug`.
#[non_exhaustive]
pub struct HookEvent {
    /// Its URN.
    pub urn: String,
    /// Empty before it is created.
    pub id: String,
    /// Its name in the program.
    pub name: String,
    /// Those that it is to have, or null.
    pub new_inputs: Json,
    /// Those that it had, or null.
    pub old_inputs: Json,
    /// Those after the step, or null.
    pub new_outputs: Json,
    /// Those before the step, or null.
    pub old_outputs: Json,
    /// For an error hook: each failure so far.
    pub errors: Vec<String>,
}

impl Moment {
    pub(crate) fn hooks_in(moment: Option<Self>, names: &mut HookNames) -> &mut Vec<String> {
        match moment {
            Some(Self::BeforeCreate) => &mut names.before_create,
            Some(Self::AfterCreate) => &mut names.after_create,
            Some(Self::BeforeUpdate) => &mut names.before_update,
            Some(Self::AfterUpdate) => &mut names.after_update,
            Some(Self::BeforeDelete) => &mut names.before_delete,
            Some(Self::AfterDelete) => &mut names.after_delete,
            None => &mut names.on_error,
        }
    }
}

fn in_clear(fields: Option<prost_types::Struct>) -> Json {
    fields.and_then(|own| value::open(value::from_struct(Some(own)).into()).value).unwrap_or_default()
}

fn event_of(request: &[u8], is_for_errors: bool) -> Result<HookEvent> {
    // The two requests differ only from their seventh field on.
    let (call, errors) = match is_for_errors {
        true => ErrorHookCall::decode(request).map(|own| {
            let ErrorHookCall { urn, id, name, new_inputs, old_inputs, old_outputs, errors } = own;
            (HookCall { urn, id, name, new_inputs, old_inputs, new_outputs: None, old_outputs }, errors)
        })?,
        false => (HookCall::decode(request)?, Vec::new()),
    };
    let [new_inputs, old_inputs, new_outputs, old_outputs] =
        [call.new_inputs, call.old_inputs, call.new_outputs, call.old_outputs].map(in_clear);
    Ok(HookEvent {
        urn: call.urn,
        id: call.id,
        name: call.name,
        new_inputs,
        old_inputs,
        new_outputs,
        old_outputs,
        errors,
    })
}

impl Context {
    /// Makes a hook, which does not run in a preview. Its name is stored, and must be the stack's only one of that name.
    pub fn hook(&self, name: impl Into<String>, hook: impl AsyncFn(HookEvent) -> Result + 'static) -> Hook {
        Hook(self.add_hook(name.into(), false, async move |event| hook(event).await.map(|()| false)))
    }

    /// Makes a hook for failures, which returns whether to try again.
    pub fn error_hook(
        &self,
        name: impl Into<String>,
        hook: impl AsyncFn(HookEvent) -> Result<bool> + 'static,
    ) -> ErrorHook {
        ErrorHook(self.add_hook(name.into(), true, hook))
    }

    fn add_hook(
        &self,
        name: String,
        is_for_errors: bool,
        hook: impl AsyncFn(HookEvent) -> Result<bool> + 'static,
    ) -> Output<String> {
        let (engine, hook) = (self.session.engine.clone(), Rc::new(hook));
        let handler: Handler = Rc::new(move |request| {
            let hook = hook.clone();
            Box::pin(async move {
                let answer = match hook(event_of(&request, is_for_errors)?).await {
                    Ok(retry) => HookAnswer { error: String::new(), retry },
                    Err(error) => HookAnswer { error: error.to_string(), retry: false },
                };
                Ok(answer.encode_to_vec())
            })
        });
        Output::new(name).map_async(async move |name| {
            let request = RegisterHook { name: name.clone(), callback: Some(engine.serve(handler).await?) };
            engine.register_hook(request, is_for_errors).await.map(|()| name)
        })
    }
}

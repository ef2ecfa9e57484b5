//! The inputs of an imported object: few, acceptable to the provider, and planning no change.

use std::cmp::Reverse;
use std::sync::Arc;

use purlin_core::{Diagnostic, Properties, Result, Urn};
use purlin_proto::terraform as wire;

use super::Adapter;
use super::check::is_clash;
use super::ignore::settable;
use super::inputs::{input_of, is_input, tidy_field};
use super::stored::Instance;
use crate::cty::Cty;
use crate::package::Definition;
use crate::plugin::{Call, Step, WARNING, locate, steps_of};
use crate::shape::{Field, Type};
use crate::values::absent;

/// A bound on the rounds of taking out what the provider objects to.
const MAX_OBJECTIONS: usize = 100;

impl Adapter {
    pub(super) async fn imported_inputs(
        &self,
        urn: &Urn,
        definition: &Arc<Definition>,
        found: Instance,
    ) -> Result<Properties> {
        let r#type = &definition.r#type;
        let mut config = Cty::object(r#type.fields(), |field| match is_input(field) {
            true => without_clutter(field, &tidy_field(field, found.state.get(&field.attribute))),
            false => absent(field),
        });
        self.drop_what_is_refused(urn, definition, &mut config).await?;

        // What was left out as blank goes back in where the provider's default would change it.
        if let Ok(planned) = self.request_plan(urn, definition, found, config.clone()).await {
            let mut fuller = config.clone();
            for field in r#type.fields().iter().filter(|field| is_input(field)) {
                let [was, would_be] =
                    [&planned.before, &planned.after].map(|side| side.state.get(&field.attribute));
                let would_change =
                    !would_be.contains_unknown() && tidy_field(field, was) != tidy_field(field, would_be);
                if would_change && let Some(value) = fuller.get_mut(&field.attribute) {
                    *value = with_defaults_undone(&field.r#type, value, was, would_be);
                }
            }
            let objections = self.objections(definition, &fuller).await?.len();
            if objections <= self.objections(definition, &config).await?.len() {
                config = fuller;
            }
        }
        let input =
            |field: &Field| Some((field.name.clone(), input_of(field, config.get(&field.attribute))?));
        Ok(r#type.fields().iter().filter_map(input).collect())
    }

    /// A state can hold attributes that exclude each other. This drops one at a time, a computed one if possible.
    async fn drop_what_is_refused(&self, urn: &Urn, definition: &Definition, config: &mut Cty) -> Result<()> {
        for _ in 0..MAX_OBJECTIONS {
            let droppable = self.objections(definition, config).await?.into_iter().filter_map(|objection| {
                let steps = steps_of(objection.attribute.as_ref()?);
                let (field, value) = field_at(&definition.r#type, config, &steps)?;
                // An objection to one item of a set is no reason to lose them all.
                let is_whole = is_clash(&objection) || !matches!(value, Cty::Set(_));
                let is_variant = ["_prefix", "_id"].iter().any(|ending| field.attribute.ends_with(ending));
                let rank = (field.deprecated, field.computed, is_variant, Reverse(field.attribute.clone()));
                (is_whole && !field.required && *value != absent(field)).then_some((rank, steps))
            });
            let Some((_, steps)) = droppable.max_by(|a, b| a.0.cmp(&b.0)) else { break };
            if let Some((field, value)) = field_at(&definition.r#type, config, &steps) {
                *value = absent(field);
            }
            let path = locate(&definition.r#type, &steps);
            let message =
                format!("its inputs leave out `{path}`, which the provider refuses beside the others");
            self.events.say(Diagnostic::warning(message).about(urn));
        }
        Ok(())
    }

    async fn objections(&self, definition: &Definition, config: &Cty) -> Result<Vec<wire::Diagnostic>> {
        let mut diagnostics = self.validate(Call::ValidateResource, definition, config).await?;
        diagnostics.retain(|diagnostic| diagnostic.severity != WARNING);
        Ok(diagnostics)
    }
}

/// Takes out what is deprecated and may be computed, and optional blocks with nothing in them.
fn without_clutter(field: &Field, config: &Cty) -> Cty {
    let members = field.r#type.innermost().fields();
    let cleaned =
        if members.is_empty() { config.clone() } else { config.map_members(&field.r#type, without_clutter) };
    let is_hollow =
        |object: &Cty| members.iter().all(|member| *object.get(&member.attribute) == absent(member));
    let is_clutter = (field.deprecated && (field.computed || field.is_block()))
        || (field.is_block() && field.r#type.is_sequence() && cleaned.children().all(is_hollow));
    if is_clutter && !field.required { absent(field) } else { cleaned }
}

/// `config`, with the object's own value wherever the plan would give it another.
fn with_defaults_undone(r#type: &Type, config: &Cty, was: &Cty, would_be: &Cty) -> Cty {
    match (r#type, config) {
        _ if was == would_be || *would_be == Cty::Unknown || (was.is_blank() && would_be.is_blank()) => {
            config.clone()
        }
        (Type::Object(fields), Cty::Map(_)) => Cty::object(fields, |field| {
            let [config, was, would_be] = [config, was, would_be].map(|side| side.get(&field.attribute));
            if field.is_settable() {
                with_defaults_undone(&field.r#type, config, was, would_be)
            } else {
                Cty::Null
            }
        }),
        (Type::List(item), Cty::List(items))
            if [was, would_be].iter().all(|side| side.items().len() == items.len()) =>
        {
            let item_at = |index: usize| {
                with_defaults_undone(item, &items[index], &was.items()[index], &would_be.items()[index])
            };
            Cty::List((0..items.len()).map(item_at).collect())
        }
        _ => settable(r#type, was),
    }
}

/// The deepest field on a path, with its value.
fn field_at<'t, 'v>(
    r#type: &'t Type,
    value: &'v mut Cty,
    steps: &[Step],
) -> Option<(&'t Field, &'v mut Cty)> {
    match (r#type, steps) {
        (Type::Object(_), [Step::Key(key), rest @ ..]) => {
            let (field, value) = (r#type.field(key)?, value.get_mut(key)?);
            let goes_deeper = field_at(&field.r#type, value, rest).is_some();
            if goes_deeper { field_at(&field.r#type, value, rest) } else { Some((field, value)) }
        }
        (Type::List(item), [Step::Index(index), rest @ ..]) if let Cty::List(items) = value => {
            field_at(item, items.get_mut(*index)?, rest)
        }
        _ => None,
    }
}

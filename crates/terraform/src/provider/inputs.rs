//! The inputs that would produce an object, for an import or a refresh. Terraform has only states.

use std::sync::Arc;

use purlin_core::{Properties, Result, Urn, Value};

use super::ignore::settable;
use super::stored::Instance;
use super::{Adapter, timeouts};
use crate::cty::Cty;
use crate::package::Definition;
use crate::plugin::{Call, Step, WARNING, steps_of};
use crate::shape::{Field, Form, Type};
use crate::values::{self, Outward, absent, key_of};

/// These can be set, but are the provider's own business.
const DERIVED: [&str; 3] = ["id", "tags_all", timeouts::BLOCK];
/// A bound on the rounds of taking out what the provider objects to.
const MAX_OBJECTIONS: usize = 100;

impl Adapter {
    /// Only what changed in the object changes in its inputs, which otherwise stay as the program wrote them.
    pub(super) fn refreshed_inputs(
        &self,
        definition: &Definition,
        old: &Properties,
        before: &Cty,
        now: &Cty,
    ) -> Properties {
        let (fields, mut inputs) = (definition.r#type.fields(), old.clone());
        for field in fields.iter().filter(|field| is_input(field) && field.asset.is_none()) {
            let [before, now] = [before, now].map(|state| tidy_field(field, state.get(&field.attribute)));
            let key = key_of(fields, field, old);
            // The older SDK's blocks may be computed without saying so.
            if before == now || (key.is_none() && (field.computed || field.is_block())) {
                continue;
            }
            let (key, value) = (key.unwrap_or(&field.name), input_of(field, &now));
            inputs.remove(key);
            inputs.extend(value.map(|value| (key.clone(), value)));
        }
        let mut marked = inputs.clone();
        values::mark_derived(&definition.r#type, old, &mut marked);
        inputs
            .iter_mut()
            .filter(|(key, own)| old.get(*key) != Some(own))
            .for_each(|(key, own)| *own = marked[key].clone());
        inputs
    }

    pub(super) async fn imported_inputs(
        &self,
        urn: &Urn,
        definition: &Arc<Definition>,
        found: Instance,
    ) -> Result<Properties> {
        let r#type = &definition.r#type;
        let own = |field: &Field| match is_input(field)
            && !(field.deprecated && (field.computed || field.is_block()))
        {
            true => tidy_field(field, found.state.get(&field.attribute)),
            false => absent(field),
        };
        let mut config =
            Cty::Map(r#type.fields().iter().map(|field| (field.attribute.clone(), own(field))).collect());
        self.drop_what_is_refused(definition, &mut config).await?;

        // What was left out as blank goes back in where the provider's default would change it.
        if let Ok(planned) = self.request_plan(urn, definition, found, config.clone()).await {
            let mut fuller = config.clone();
            for field in r#type.fields().iter().filter(|field| is_input(field)) {
                let [was, would_be] =
                    [&planned.before, &planned.after].map(|side| side.state.get(&field.attribute));
                let would_change =
                    !would_be.contains_unknown() && tidy_field(field, was) != tidy_field(field, would_be);
                if let Some(own) = fuller.get_mut(&field.attribute).filter(|_| would_change) {
                    *own = with_defaults_undone(&field.r#type, own, was, would_be);
                }
            }
            if self.objections(definition, &fuller).await?.len()
                <= self.objections(definition, &config).await?.len()
            {
                config = fuller;
            }
        }
        let inputs = r#type
            .fields()
            .iter()
            .filter_map(|field| Some((field.name.clone(), input_of(field, config.get(&field.attribute))?)));
        Ok(inputs.collect())
    }

    /// A state has both of two attributes that exclude each other. One goes at a time, a computed one if possible.
    async fn drop_what_is_refused(&self, definition: &Definition, config: &mut Cty) -> Result<()> {
        for _ in 0..MAX_OBJECTIONS {
            let objections = self.objections(definition, config).await?;
            let droppable = objections.iter().filter_map(|steps| {
                let (field, value) = field_at(&definition.r#type, config, steps)?;
                (!field.required && *value != absent(field))
                    .then_some(((field.deprecated, field.computed, field.attribute.clone()), steps))
            });
            let Some((_, steps)) = droppable.max_by(|a, b| a.0.cmp(&b.0)) else { break };
            field_at(&definition.r#type, config, steps)
                .into_iter()
                .for_each(|(field, value)| *value = absent(field));
        }
        Ok(())
    }

    /// The path of each error that validation finds.
    async fn objections(&self, definition: &Definition, config: &Cty) -> Result<Vec<Vec<Step>>> {
        let diagnostics = self.validate(Call::ValidateResource, definition, config).await?;
        let errors = diagnostics.into_iter().filter(|diagnostic| diagnostic.severity != WARNING);
        Ok(errors.map(|error| steps_of(&error.attribute.unwrap_or_default())).collect())
    }
}

fn is_input(field: &Field) -> bool {
    field.is_settable()
        && !field.write_only
        && (field.required || !DERIVED.contains(&field.attribute.as_str()))
}

/// A field's state as a configuration would have it: without what is computed, or optional and blank.
fn tidy_field(field: &Field, state: &Cty) -> Cty {
    if !field.is_settable() || field.write_only || (state.is_blank() && !field.required) {
        return absent(field);
    }
    if field.form == Form::Attribute { state.clone() } else { tidy(&field.r#type, state) }
}

fn tidy(r#type: &Type, state: &Cty) -> Cty {
    match (r#type, state) {
        (Type::Object(fields), Cty::Map(_)) => Cty::Map(
            fields
                .iter()
                .map(|field| (field.attribute.clone(), tidy_field(field, state.get(&field.attribute))))
                .collect(),
        ),
        _ => state.map_children(|item| tidy(r#type.innermost(), item)),
    }
}

/// `config`, with the object's own value wherever the plan would give it another.
fn with_defaults_undone(r#type: &Type, config: &Cty, was: &Cty, would_be: &Cty) -> Cty {
    match (r#type, config) {
        _ if was == would_be || *would_be == Cty::Unknown || (was.is_blank() && would_be.is_blank()) => {
            config.clone()
        }
        (Type::Object(fields), Cty::Map(_)) => {
            let own = |field: &Field| {
                let [config, was, would_be] = [config, was, would_be].map(|side| side.get(&field.attribute));
                if field.is_settable() {
                    with_defaults_undone(&field.r#type, config, was, would_be)
                } else {
                    Cty::Null
                }
            };
            Cty::Map(fields.iter().map(|field| (field.attribute.clone(), own(field))).collect())
        }
        (Type::List(item), Cty::List(items))
            if [was, would_be].iter().all(|side| side.items().len() == items.len()) =>
        {
            let own = |index: usize| {
                with_defaults_undone(item, &items[index], &was.items()[index], &would_be.items()[index])
            };
            Cty::List((0..items.len()).map(own).collect())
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

/// `None` where a program would leave the field out.
fn input_of(field: &Field, config: &Cty) -> Option<Value> {
    let value = Outward { recall_asset: &|_| None }.field(field, &without_empty_blocks(field, config));
    Some(value).filter(|value| !value.is_null())
}

fn without_empty_blocks(field: &Field, config: &Cty) -> Cty {
    let within = |object: &Cty| {
        let mut object = object.clone();
        for member in field.r#type.innermost().fields() {
            object
                .get_mut(&member.attribute)
                .into_iter()
                .for_each(|own| *own = without_empty_blocks(member, own));
        }
        object
    };
    match field.r#type {
        _ if !field.is_block() => config.clone(),
        _ if *config == absent(field) => Cty::Null,
        Type::Object(_) => within(config),
        _ => config.map_children(within),
    }
}

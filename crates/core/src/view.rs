//! Views: what a resource is made of, as its provider reports it. They are shown and stored, and never acted on.

use crate::step::Op;
use crate::{Properties, Record, TypeToken, Urn};

#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub type_token: TypeToken,
    pub name: String,
    pub inputs: Properties,
    pub outputs: Properties,
}

/// What a provider has done to a view in the course of one call.
#[derive(Clone, Debug)]
pub struct ViewStep {
    pub op: Op,
    /// For a delete, as it was.
    pub view: View,
}

impl View {
    /// The form in which Pulumi stores and shows it: a component below its owner.
    pub fn as_record(&self, owner: &Record) -> Record {
        let qualified = format!("{}${}", owner.urn.qualified_type(), self.type_token);
        let urn = Urn::from_parts(owner.urn.stack(), owner.urn.project(), &qualified, &self.name);
        Record {
            inputs: self.inputs.clone(),
            outputs: self.outputs.clone(),
            parent: Some(owner.urn.clone()),
            condemned: owner.condemned,
            ..Record::new(urn, self.type_token.clone(), false)
        }
    }

    pub fn of_record(record: &Record) -> Self {
        let Record { type_token, inputs, outputs, .. } = record.clone();
        Self { type_token, name: record.urn.name().to_owned(), inputs, outputs }
    }

    pub fn key(&self) -> (&TypeToken, &str) {
        (&self.type_token, &self.name)
    }
}

pub fn apply(views: &mut Vec<View>, steps: &[ViewStep]) {
    for ViewStep { op, view } in steps {
        match (op, views.iter().position(|known| known.key() == view.key())) {
            (Op::Delete, Some(place)) => drop(views.remove(place)),
            (Op::Delete, None) => {}
            (_, Some(place)) => views[place] = view.clone(),
            (_, None) => views.push(view.clone()),
        }
    }
}

//! `customTimeouts`, which a provider reads from a `timeouts` block.

use bytes::Bytes;
use purlin_core::Record;
use purlin_core::record::{Timeouts, parse_duration};
use serde_json::Value as Json;

use super::stored::Instance;
use crate::cty::Cty;
use crate::shape::{Field, Type};
use crate::values::absent;

pub const BLOCK: &str = "timeouts";
/// Where the older SDK keeps the timeouts in its private bytes, in nanoseconds.
const PRIVATE_KEY: &str = "e2bfb730-ecaa-11e6-8f88-34363bc7c4c0";

/// A `timeouts` block with any other members is an ordinary attribute of the object.
pub fn field(r#type: &Type) -> Option<&Field> {
    let is_limit = |member: &Field| {
        matches!(member.r#type, Type::String)
            && ["create", "read", "update", "delete", "default"].contains(&member.attribute.as_str())
    };
    let is_limits =
        |field: &&Field| matches!(&field.r#type, Type::Object(members) if members.iter().all(is_limit));
    r#type.field(BLOCK).filter(is_limits)
}

/// Sets those of the timeouts that the type has.
pub fn set(r#type: &Type, timeouts: Timeouts, value: &mut Cty) {
    let (Some(field), Some(block)) = (field(r#type), value.get_mut(BLOCK)) else { return };
    let Timeouts { create, update, delete, read } = timeouts;
    for (name, seconds) in [("create", create), ("update", update), ("delete", delete), ("read", read)] {
        if seconds > 0.0 && field.r#type.field(name).is_some() {
            if block.is_null() {
                *block = Cty::object(field.r#type.fields(), absent);
            }
            if let Some(limit) = block.get_mut(name) {
                *limit = Cty::String(format!("{seconds}s"));
            }
        }
    }
}

/// A delete has no configuration, and the state has the timeout of the last change, so the current one is put there.
pub fn set_for_delete(r#type: &Type, record: &Record, instance: &mut Instance) {
    let from_inputs = || parse_duration(record.inputs.get(BLOCK)?.as_object()?.get("delete")?.as_str()?).ok();
    let from_option = Some(record.timeouts.delete).filter(|seconds| *seconds > 0.0);
    let Some(delete) = from_option.or_else(from_inputs) else { return };
    set(r#type, Timeouts { delete, ..Timeouts::default() }, &mut instance.state);
    let mut private: Json = serde_json::from_slice(&instance.private).unwrap_or_default();
    if let Some(limit) = private.get_mut(PRIVATE_KEY).and_then(|limits| limits.get_mut("delete")) {
        *limit = ((delete * 1e9) as u64).into();
        instance.private = Bytes::from(private.to_string());
    }
}

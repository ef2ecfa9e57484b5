//! Content that has been changed outside, such as a Lambda's code. A provider reads only its hash, and plans no change.

use purlin_core::{PropertyPath, Record};

use super::Adapter;
use super::stored::Instance;
use crate::cty::Cty;
use crate::names;
use crate::package::Definition;

impl Adapter {
    /// Whether a read has found other content than there was.
    pub(super) fn shows_overwrite(&self, definition: &Definition, believed: &Cty, found: &Cty) -> bool {
        self.package.table.habits.unread_content.get(&definition.type_name).is_some_and(|content| {
            let [believed, found] = [believed, found].map(|state| state.get(&content.witness));
            believed != found && !believed.is_blank()
        })
    }

    /// Takes the content's source out of the state, so that the provider plans to write it again.
    pub(super) fn forget_overwritten(&self, definition: &Definition, wanted: &Record, before: &mut Instance) {
        let content = self.package.table.habits.unread_content.get(&definition.type_name);
        let Some(content) = content.filter(|_| before.is_overwritten) else { return };
        let ignores_it = |path: &PropertyPath| {
            let Some(key) = path.first_key() else { return true };
            let field = names::find(definition.r#type.fields(), key);
            field.is_some_and(|field| {
                field.attribute == content.witness || content.sources.contains(&field.attribute)
            })
        };
        if PropertyPath::parse_all(&wanted.ignore_changes).iter().any(ignores_it) {
            return;
        }
        for source in &content.sources {
            if let Some(value) = before.state.get_mut(source).filter(|value| !value.is_blank()) {
                *value = Cty::Null;
            }
        }
    }
}

//! Values by name, in the order of their names.
//!
//! A large stack has a million of these, and most have a few entries. A B-tree would take 1 KB for each.

use std::collections::{BTreeMap, btree_map};
use std::{fmt, iter, ops, slice, vec};

use either::Either::{self, Left, Right};

use crate::Value;

/// Beyond this, an insertion into a list would move too much.
const MOST_LISTED: usize = 64;

type Entry = (String, Value);
type Mapped<I, T> = iter::Map<I, fn(<I as Iterator>::Item) -> T>;

#[derive(Clone)]
#[expect(clippy::box_collection, reason = "the box keeps every value a word smaller")]
pub struct Properties(Either<Vec<Entry>, Box<BTreeMap<String, Value>>>);

fn place(list: &[Entry], key: &str) -> Result<usize, usize> {
    list.binary_search_by(|(own, _)| own.as_str().cmp(key))
}

impl Properties {
    pub const fn new() -> Self {
        Self(Left(Vec::new()))
    }

    pub fn len(&self) -> usize {
        self.0.as_ref().either(Vec::len, |tree| tree.len())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get_key_value(&self, key: &str) -> Option<(&String, &Value)> {
        match &self.0 {
            Left(list) => place(list, key).ok().map(|index| (&list[index].0, &list[index].1)),
            Right(tree) => tree.get_key_value(key),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.get_key_value(key).map(|(_, value)| value)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        match &mut self.0 {
            Left(list) => place(list, key).ok().map(|index| &mut list[index].1),
            Right(tree) => tree.get_mut(key),
        }
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn insert(&mut self, key: String, value: Value) -> Option<Value> {
        match self.get_mut(&key) {
            Some(old) => return Some(std::mem::replace(old, value)),
            None => _ = self.get_or_insert_with(key, || value),
        }
        None
    }

    pub fn get_or_insert_with(&mut self, key: String, make: impl FnOnce() -> Value) -> &mut Value {
        if let Left(list) = &mut self.0
            && list.len() >= MOST_LISTED
        {
            self.0 = Right(Box::new(std::mem::take(list).into_iter().collect()));
        }
        match &mut self.0 {
            Left(list) => {
                let index = place(list, &key).unwrap_or_else(|index| {
                    if list.len() == list.capacity() {
                        list.reserve_exact(1 + list.len() / 4);
                    }
                    list.insert(index, (key, make()));
                    index
                });
                &mut list[index].1
            }
            Right(tree) => tree.entry(key).or_insert_with(make),
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Value> {
        self.remove_entry(key).map(|(_, value)| value)
    }

    pub fn remove_entry(&mut self, key: &str) -> Option<Entry> {
        match &mut self.0 {
            Left(list) => place(list, key).ok().map(|index| list.remove(index)),
            Right(tree) => tree.remove_entry(key),
        }
    }

    pub fn retain(&mut self, mut keeps: impl FnMut(&String, &mut Value) -> bool) {
        match &mut self.0 {
            Left(list) => list.retain_mut(|(key, value)| keeps(key, value)),
            Right(tree) => tree.retain(keeps),
        }
    }

    /// Removes the entries that pass the test, and returns them.
    pub fn take_where(&mut self, mut test: impl FnMut(&String, &mut Value) -> bool) -> vec::IntoIter<Entry> {
        let taken: Vec<_> = match &mut self.0 {
            Left(list) => list.extract_if(.., |(key, value)| test(key, value)).collect(),
            Right(tree) => tree.extract_if(.., test).collect(),
        };
        taken.into_iter()
    }

    pub fn clear(&mut self) {
        *self = Self::new();
    }

    pub fn iter(&self) -> <&Self as IntoIterator>::IntoIter {
        self.into_iter()
    }

    pub fn iter_mut(&mut self) -> <&mut Self as IntoIterator>::IntoIter {
        self.into_iter()
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &String> + ExactSizeIterator + Clone {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = &Value> + ExactSizeIterator + Clone {
        self.iter().map(|(_, value)| value)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.iter_mut().map(|(_, value)| value)
    }

    pub fn into_values(self) -> impl Iterator<Item = Value> {
        self.into_iter().map(|(_, value)| value)
    }
}

impl Default for Properties {
    fn default() -> Self {
        Self::new()
    }
}

impl PartialEq for Properties {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().eq(other)
    }
}

impl fmt::Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self).finish()
    }
}

impl<K: AsRef<str> + ?Sized> ops::Index<&K> for Properties {
    type Output = Value;

    fn index(&self, key: &K) -> &Value {
        self.get(key.as_ref()).expect("the caller knows that the key is there")
    }
}

impl Extend<Entry> for Properties {
    fn extend<I: IntoIterator<Item = Entry>>(&mut self, entries: I) {
        let entries = entries.into_iter();
        if let Left(list) = &mut self.0 {
            list.reserve_exact(entries.size_hint().0.min(MOST_LISTED));
        }
        entries.for_each(|(key, value)| _ = self.insert(key, value));
    }
}

impl FromIterator<Entry> for Properties {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let mut properties = Self::new();
        properties.extend(entries);
        properties
    }
}

impl<const N: usize> From<[Entry; N]> for Properties {
    fn from(entries: [Entry; N]) -> Self {
        entries.into_iter().collect()
    }
}

impl IntoIterator for Properties {
    type Item = Entry;
    type IntoIter = Either<vec::IntoIter<Entry>, btree_map::IntoIter<String, Value>>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.map_either(Vec::into_iter, |tree| tree.into_iter())
    }
}

impl<'a> IntoIterator for &'a Properties {
    type Item = (&'a String, &'a Value);
    type IntoIter = Either<Mapped<slice::Iter<'a, Entry>, Self::Item>, btree_map::Iter<'a, String, Value>>;

    fn into_iter(self) -> Self::IntoIter {
        match &self.0 {
            Left(list) => Left(list.iter().map(|(key, value)| (key, value))),
            Right(tree) => Right(tree.iter()),
        }
    }
}

impl<'a> IntoIterator for &'a mut Properties {
    type Item = (&'a String, &'a mut Value);
    type IntoIter =
        Either<Mapped<slice::IterMut<'a, Entry>, Self::Item>, btree_map::IterMut<'a, String, Value>>;

    fn into_iter(self) -> Self::IntoIter {
        match &mut self.0 {
            Left(list) => Left(list.iter_mut().map(|(key, value)| (&*key, value))),
            Right(tree) => Right(tree.iter_mut()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_behaves_as_a_sorted_map_on_both_sides_of_the_limit() {
        for span in [8, 4 * MOST_LISTED] {
            let (mut own, mut model) = (Properties::new(), BTreeMap::new());
            for step in 0..2000 {
                let (key, value) = ((step * 7919 % span).to_string(), Value::from(step as f64));
                match step % 3 {
                    0 => assert_eq!(own.remove(&key), model.remove(&key)),
                    _ => assert_eq!(own.insert(key.clone(), value.clone()), model.insert(key, value)),
                }
                assert!(own.iter().eq(&model));
            }
            assert_eq!(own, model.into_iter().rev().collect());
        }
    }
}

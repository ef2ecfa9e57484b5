//! What can be given to a resource.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::marker::PhantomData;

use crate::tasks::{self, Boxed};
use crate::value::{self, Object};
use crate::{Json, Output};

/// What can be given where a `T` is wanted: a value, an [`Output`] of one, or an array, `Vec` or map of those.
///
/// `Input<Json>` takes anything. For a list or map of mixed kinds, use [`list!`](crate::list) or [`map!`](crate::map).
#[diagnostic::on_unimplemented(
    message = "this input takes `{T}`, and not `{Self}`",
    label = "expected `{T}`, or an `Output` of that"
)]
pub trait Input<T> {
    /// [`Maybe`] for an `Option`, which a required input does not take. Otherwise [`Always`].
    type Presence;

    /// Forgets which kind of input it was.
    fn into_property(self) -> Property<T>;
}

/// The input has a value.
pub enum Always {}

/// The input may be left out.
pub enum Maybe {}

/// Any one [`Input`] for a `T`.
pub struct Property<T>(pub(crate) Node, PhantomData<fn() -> T>);

#[derive(Clone)]
pub(crate) enum Node {
    Ready(Json),
    List(Vec<Node>),
    Object(BTreeMap<String, Node>),
    Later(Output<Node>),
}

impl Node {
    pub fn typed<T>(self) -> Property<T> {
        Property(self, PhantomData)
    }

    /// Waits for its outputs, and adds the resources that they come from to `needs`.
    pub fn resolve<'a>(&'a self, needs: &'a mut BTreeSet<String>) -> Boxed<'a, Json> {
        Box::pin(async move {
            match self {
                Node::Ready(value) => value.clone(),
                Node::List(items) => {
                    let mut values = Vec::new();
                    for item in items {
                        values.push(item.resolve(needs).await);
                    }
                    values.into()
                }
                Node::Object(fields) => resolve_fields(fields, needs).await.into(),
                Node::Later(output) => {
                    let state = output.state().await;
                    needs.extend(state.marks.needs.iter().cloned());
                    let value = match &state.value {
                        Some(node) => node.resolve(needs).await,
                        None => value::UNKNOWN.into(),
                    };
                    if state.marks.is_secret && !value.is_null() { value::secret(value) } else { value }
                }
            }
        })
    }
}

/// A field that is `None` is left out.
pub(crate) async fn resolve_fields(fields: &BTreeMap<String, Node>, needs: &mut BTreeSet<String>) -> Object {
    let mut values = Object::new();
    for (key, node) in fields {
        let value = node.resolve(needs).await;
        values.extend((!value.is_null()).then(|| (key.clone(), value)));
    }
    values
}

impl<T> Property<T> {
    /// For an input that takes several types.
    pub fn untyped(self) -> Property<Json> {
        self.0.typed()
    }
}

impl<T> Clone for Property<T> {
    fn clone(&self) -> Self {
        self.0.clone().typed()
    }
}

impl<T> Input<T> for Property<T> {
    type Presence = Always;

    fn into_property(self) -> Self {
        self
    }
}

impl<T, U: Input<T> + Clone + 'static> Input<T> for Output<U> {
    type Presence = U::Presence;

    fn into_property(self) -> Property<T> {
        Node::Later(self.map(|value| value.into_property().0)).typed()
    }
}

impl<T, U: Input<T> + Clone> Input<T> for &U {
    type Presence = U::Presence;

    fn into_property(self) -> Property<T> {
        self.clone().into_property()
    }
}

impl<T, U: Input<T>> Input<T> for Option<U> {
    type Presence = Maybe;

    fn into_property(self) -> Property<T> {
        self.map_or(Node::Ready(Json::Null).typed(), Input::into_property)
    }
}

macro_rules! scalars {
    ($wanted:ty: $($given:ty),+) => {
        $(impl Input<$wanted> for $given {
            type Presence = Always;

            fn into_property(self) -> Property<$wanted> {
                Node::Ready(self.into()).typed()
            }
        })+
    };
}

scalars!(String: &str, String);
scalars!(bool: bool);
scalars!(i64: i32, i64, u8, u16, u32, u64, usize);
scalars!(f64: i32, i64, u8, u16, u32, u64, usize);
scalars!(Json: i32, i64, u8, u16, u32, u64, usize, bool, &str, String, Json);

impl Input<f64> for f64 {
    type Presence = Always;

    fn into_property(self) -> Property<f64> {
        if !self.is_finite() {
            // As JSON it would be null, and so left out.
            tasks::spawn(Box::pin(async move { Err(format!("an input cannot be {self}").into()) }));
        }
        Node::Ready(self.into()).typed()
    }
}

impl Input<Json> for f64 {
    type Presence = Always;

    fn into_property(self) -> Property<Json> {
        Input::<f64>::into_property(self).untyped()
    }
}

macro_rules! lists {
    ($([$($generics:tt)*] $item:ty, $given:ty => $wanted:ty;)+) => {
        $(impl<$($generics)*> Input<$wanted> for $given {
            type Presence = Always;

            fn into_property(self) -> Property<$wanted> {
                Node::List(self.into_iter().map(|item| Input::<$item>::into_property(item).0).collect()).typed()
            }
        })+
    };
}

lists! {
    [T, U: Input<T>] T, Vec<U> => Vec<T>;
    [T, U: Input<T>, const N: usize] T, [U; N] => Vec<T>;
    [T, U: Input<T> + Clone] T, &[U] => Vec<T>;
    [U: Input<Json>] Json, Vec<U> => Json;
    [U: Input<Json>, const N: usize] Json, [U; N] => Json;
}

macro_rules! maps {
    ($([$($generics:tt)*] $item:ty, $given:ty => $wanted:ty;)+) => {
        $(impl<K: Into<String>, $($generics)*> Input<$wanted> for $given {
            type Presence = Always;

            fn into_property(self) -> Property<$wanted> {
                Node::Object(fields::<$item, _, _>(self)).typed()
            }
        })+
    };
}

maps! {
    [T, U: Input<T>] T, BTreeMap<K, U> => BTreeMap<String, T>;
    [T, U: Input<T>, S] T, HashMap<K, U, S> => BTreeMap<String, T>;
    [T, U: Input<T>, const N: usize] T, [(K, U); N] => BTreeMap<String, T>;
    [U: Input<Json>] Json, BTreeMap<K, U> => Json;
    [U: Input<Json>, S] Json, HashMap<K, U, S> => Json;
}

pub(crate) fn fields<T, K: Into<String>, U: Input<T>>(
    pairs: impl IntoIterator<Item = (K, U)>,
) -> BTreeMap<String, Node> {
    pairs.into_iter().map(|(key, item)| (key.into(), item.into_property().0)).collect()
}

/// A list whose items are different kinds of [`Input`]: `list!["a", bucket.arn()]`.
#[macro_export]
macro_rules! list {
    ($($item:expr),* $(,)?) => {
        ::std::vec![$($crate::Input::into_property($item)),*]
    };
}

/// A map whose values are different kinds of [`Input`]: `map! { "team" => "web", "bucket" => bucket.id() }`.
#[macro_export]
macro_rules! map {
    ($($key:expr => $value:expr),* $(,)?) => {
        ::std::collections::BTreeMap::<::std::string::String, $crate::Property<_>>::from([
            $((::std::convert::Into::into($key), $crate::Input::into_property($value))),*
        ])
    };
}

//! Values that come later.

use std::collections::BTreeSet;
use std::fmt;
use std::rc::Rc;

use tokio::sync::SetOnce;

use crate::{Result, tasks};

/// A value that a deployment will have. It may be secret, it knows which resources it comes from, and in a preview it
/// may be unknown. Whatever is made from it inherits all three.
///
/// It cannot be awaited or displayed, and `Debug` shows nothing of it. Cloning is cheap.
pub struct Output<T>(Rc<SetOnce<State<T>>>);

#[derive(Clone)]
pub(crate) struct State<T> {
    /// `None` if it is unknown.
    pub value: Option<T>,
    pub marks: Marks,
}

#[derive(Clone, Default)]
pub(crate) struct Marks {
    pub is_secret: bool,
    /// URNs.
    pub needs: BTreeSet<String>,
}

impl Marks {
    pub fn add(&mut self, other: &Marks) {
        self.is_secret |= other.is_secret;
        self.needs.extend(other.needs.iter().cloned());
    }
}

impl<T> State<T> {
    pub fn known(value: T) -> Self {
        Self { value: Some(value), marks: Marks::default() }
    }
}

impl<T: Clone + 'static> Output<T> {
    /// One that is known already.
    pub fn new(value: T) -> Self {
        Self::of(State::known(value))
    }

    pub(crate) fn of(state: State<T>) -> Self {
        Self(Rc::new(SetOnce::new_with(Some(state))))
    }

    /// The work starts whether or not anything uses its result, since it may declare resources.
    pub(crate) fn later(work: impl Future<Output = Result<State<T>>> + 'static) -> Self {
        let cell = Rc::new(SetOnce::new());
        let own = cell.clone();
        tasks::spawn(Box::pin(async move { work.await.map(|state| _ = own.set(state)) }));
        Self(cell)
    }

    pub(crate) async fn state(&self) -> &State<T> {
        self.0.wait().await
    }

    pub(crate) fn settled(&self) -> Option<&State<T>> {
        self.0.get()
    }

    pub(crate) fn derive<U: Clone + 'static>(
        &self,
        make: impl FnOnce(State<T>) -> Result<State<U>> + 'static,
    ) -> Output<U> {
        let source = self.clone();
        Output::later(async move { make(source.state().await.clone()) })
    }

    /// The function is not called while the value is unknown, so a resource that it declares is missing from a preview.
    /// An update in which the value stays unknown leaves that resource as it is.
    pub fn map<U: Clone + 'static>(&self, function: impl FnOnce(T) -> U + 'static) -> Output<U> {
        self.try_map(|value| Ok(function(value)))
    }

    /// As [`map`](Self::map). An error ends the deployment.
    pub fn try_map<U: Clone + 'static>(&self, function: impl FnOnce(T) -> Result<U> + 'static) -> Output<U> {
        self.derive(|State { value, marks }| Ok(State { value: value.map(function).transpose()?, marks }))
    }

    /// As [`try_map`](Self::try_map), for work that waits. It runs on Tokio.
    pub fn map_async<U: Clone + 'static>(
        &self,
        function: impl AsyncFnOnce(T) -> Result<U> + 'static,
    ) -> Output<U> {
        let source = self.clone();
        Output::later(async move {
            let State { value, marks } = source.state().await.clone();
            let Some(value) = value else { return Ok(State { value: None, marks }) };
            Ok(State { value: Some(function(value).await?), marks })
        })
    }

    /// As [`map`](Self::map), for a function that gives another output.
    pub fn and_then<U: Clone + 'static>(&self, function: impl FnOnce(T) -> Output<U> + 'static) -> Output<U> {
        let source = self.clone();
        Output::later(async move {
            let State { value, mut marks } = source.state().await.clone();
            let Some(inner) = value.map(function) else { return Ok(State { value: None, marks }) };
            let inner = inner.state().await;
            marks.add(&inner.marks);
            Ok(State { value: inner.value.clone(), marks })
        })
    }

    /// Both values together.
    pub fn zip<U: Clone + 'static>(&self, other: &Output<U>) -> Output<(T, U)> {
        let (first, second) = (self.clone(), other.clone());
        Output::later(async move {
            let (State { value, mut marks }, second) = (first.state().await.clone(), second.state().await);
            marks.add(&second.marks);
            Ok(State { value: value.zip(second.value.clone()), marks })
        })
    }

    /// All the values together, in their order.
    pub fn all(outputs: impl IntoIterator<Item = Self>) -> Output<Vec<T>> {
        let outputs = Vec::from_iter(outputs);
        Output::later(async move {
            let (mut values, mut marks) = (Vec::new(), Marks::default());
            for output in outputs {
                let state = output.state().await;
                values.push(state.value.clone());
                marks.add(&state.marks);
            }
            Ok(State { value: values.into_iter().collect(), marks })
        })
    }

    /// The same value, to be encrypted in the state and masked in what purlin prints.
    pub fn secret(&self) -> Self {
        self.with_secrecy(true)
    }

    /// The same value, no longer secret.
    pub fn unsecret(&self) -> Self {
        self.with_secrecy(false)
    }

    fn with_secrecy(&self, is_secret: bool) -> Self {
        self.derive(move |state| Ok(State { marks: Marks { is_secret, ..state.marks }, ..state }))
    }
}

impl<T> Clone for Output<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for Output<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Output(..)")
    }
}

/// What [`format!`](crate::format) takes: outputs, text, numbers and booleans.
pub trait ToOutput {
    /// What is formatted.
    type Value: Clone + 'static;

    /// Itself, or an output that is known already.
    fn to_output(&self) -> Output<Self::Value>;
}

impl<T: Clone + 'static> ToOutput for Output<T> {
    type Value = T;

    fn to_output(&self) -> Self {
        self.clone()
    }
}

impl<T: ToOutput + ?Sized> ToOutput for &T {
    type Value = T::Value;

    fn to_output(&self) -> Output<T::Value> {
        T::to_output(self)
    }
}

macro_rules! plain {
    ($($kind:ty),+) => {
        $(impl ToOutput for $kind {
            type Value = <$kind as ToOwned>::Owned;

            fn to_output(&self) -> Output<Self::Value> {
                Output::new(self.to_owned())
            }
        })+
    };
}

plain!(str, String, char, bool, f32, f64, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, crate::Json);

/// As the standard `format!`, but its arguments may be outputs, and it gives an `Output<String>`.
///
/// Outputs go after the text, and not by name inside it: `purlin::format!("https://{}:{}", host, 443)`.
#[macro_export]
macro_rules! format {
    ($text:literal $(, $argument:expr)* $(,)?) => {
        $crate::format!(@gather $text, $crate::Output::new(()), (), [] $($argument,)*)
    };
    (@gather $text:literal, $all:expr, $pattern:pat, [$($name:ident)*] $next:expr, $($rest:expr,)*) => {
        $crate::format!(
            @gather $text, $all.zip(&$crate::ToOutput::to_output(&$next)), ($pattern, value), [$($name)* value] $($rest,)*
        )
    };
    (@gather $text:literal, $all:expr, $pattern:pat, [$($name:ident)*]) => {
        $all.map(move |$pattern| ::std::format!($text $(, $name)*))
    };
}

//! The work that a program leaves running. It is done only when all of that is, or when some has failed.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::rc::Rc;

use tokio::sync::Notify;
use tokio::task::LocalSet;

use crate::{Error, Result};

pub type Boxed<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;

#[derive(Default)]
struct Tasks {
    open: Cell<usize>,
    failure: RefCell<Option<Error>>,
    changed: Notify,
}

thread_local! {
    static TASKS: RefCell<Option<Rc<Tasks>>> = const { RefCell::new(None) };
}

/// Reports when it is dropped, which is also what a panic does.
struct Running {
    tasks: Rc<Tasks>,
    outcome: Option<Result>,
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Err(error) = self.outcome.take().unwrap_or_else(|| Err("the program panicked".into())) {
            self.tasks.failure.borrow_mut().get_or_insert(error);
        }
        self.tasks.open.set(self.tasks.open.get() - 1);
        self.tasks.changed.notify_one();
    }
}

fn current() -> Rc<Tasks> {
    TASKS.with_borrow(Clone::clone).expect("outputs can be used only inside `purlin::run` or `Mocks::run`")
}

pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    if tokio::runtime::Handle::try_current().is_ok() {
        return Err(
            "purlin brings its own runtime: call it from a plain `fn`, without `#[tokio::main]`".into()
        );
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    TASKS.set(Some(Rc::default()));
    let result = LocalSet::new().block_on(&runtime, work);
    TASKS.set(None);
    result
}

pub fn spawn(work: Boxed<'static, Result>) {
    let tasks = current();
    tasks.open.set(tasks.open.get() + 1);
    let running = Running { tasks, outcome: None };
    tokio::task::spawn_local(async move {
        let mut running = running;
        running.outcome = Some(work.await);
        drop(running);
    });
}

pub async fn settled() -> Result {
    let tasks = current();
    loop {
        if let Some(error) = tasks.failure.take() {
            return Err(error);
        }
        if tasks.open.get() == 0 {
            return Ok(());
        }
        tasks.changed.notified().await;
    }
}

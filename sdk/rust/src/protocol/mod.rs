//! Pulumi's monitor protocol.

mod grpc;
pub mod messages;

use std::cell::RefCell;
use std::rc::Rc;

use prost::Message;
use tokio::sync::OnceCell;

use self::grpc::Client;
use self::messages::{
    Callback, CallbackAnswer, CallbackCall, Found, Invoke, Invoked, Log, Outputs, PackageReference, Read,
    Register, RegisterHook, RegisterPackage, Registered,
};
use crate::Result;
use crate::tasks::Boxed;

/// From an encoded request to its encoded answer.
pub type Handler = Rc<dyn Fn(Vec<u8>) -> Boxed<'static, Result<Vec<u8>>>>;

/// purlin, or mocks in its place.
pub trait Engine {
    fn register(&self, request: Register) -> Boxed<'_, Result<Registered>>;
    fn read(&self, id: String, request: Register) -> Boxed<'_, Result<Registered>>;
    fn invoke(&self, request: Invoke) -> Boxed<'_, Result<Invoked>>;
    fn register_outputs(&self, request: Outputs) -> Boxed<'_, Result>;
    fn log(&self, request: Log) -> Boxed<'_, Result>;
    fn register_package(&self, request: RegisterPackage) -> Boxed<'_, Result<String>>;
    fn register_hook(&self, request: RegisterHook, is_for_errors: bool) -> Boxed<'_, Result>;
    /// Returns where the engine can call the handler.
    fn serve(&self, handler: Handler) -> Boxed<'_, Result<Callback>>;
    /// Says that the program is whole, and waits for as long as its hooks may be needed.
    fn finish(&self) -> Boxed<'_, Result>;
}

pub struct Remote {
    monitor: Client,
    logger: Client,
    /// A callback's token is its position.
    handlers: Rc<RefCell<Vec<Handler>>>,
    own_address: OnceCell<String>,
}

impl Remote {
    pub async fn connect(monitor: &str, engine: &str) -> Result<Self> {
        Ok(Self {
            monitor: Client::connect(monitor, "pulumirpc.ResourceMonitor").await?,
            logger: Client::connect(engine, "pulumirpc.Engine").await?,
            handlers: Rc::default(),
            own_address: OnceCell::new(),
        })
    }

    fn dispatcher(&self) -> Handler {
        let handlers = self.handlers.clone();
        Rc::new(move |encoded| {
            let handlers = handlers.clone();
            Box::pin(async move {
                let call = CallbackCall::decode(&*encoded)?;
                let handler =
                    handlers.borrow().get(call.token.parse::<usize>()?).cloned().ok_or("no such callback")?;
                Ok(CallbackAnswer { response: handler(call.request).await? }.encode_to_vec())
            })
        })
    }
}

impl Engine for Remote {
    fn register(&self, request: Register) -> Boxed<'_, Result<Registered>> {
        self.monitor.call("RegisterResource", request)
    }

    fn read(&self, id: String, request: Register) -> Boxed<'_, Result<Registered>> {
        Box::pin(async {
            self.monitor.call::<Found>("ReadResource", Read::of(id, request)).await.map(Into::into)
        })
    }

    fn invoke(&self, request: Invoke) -> Boxed<'_, Result<Invoked>> {
        self.monitor.call("Invoke", request)
    }

    fn register_outputs(&self, request: Outputs) -> Boxed<'_, Result> {
        self.monitor.call("RegisterResourceOutputs", request)
    }

    fn log(&self, request: Log) -> Boxed<'_, Result> {
        self.logger.call("Log", request)
    }

    fn register_package(&self, request: RegisterPackage) -> Boxed<'_, Result<String>> {
        Box::pin(async {
            Ok(self.monitor.call::<PackageReference>("RegisterPackage", request).await?.reference)
        })
    }

    fn register_hook(&self, request: RegisterHook, is_for_errors: bool) -> Boxed<'_, Result> {
        self.monitor.call(if is_for_errors { "RegisterErrorHook" } else { "RegisterResourceHook" }, request)
    }

    fn serve(&self, handler: Handler) -> Boxed<'_, Result<Callback>> {
        Box::pin(async {
            let target = self.own_address.get_or_try_init(|| grpc::serve(self.dispatcher())).await?.clone();
            let mut handlers = self.handlers.borrow_mut();
            handlers.push(handler);
            Ok(Callback { target, token: (handlers.len() - 1).to_string() })
        })
    }

    fn finish(&self) -> Boxed<'_, Result> {
        self.monitor.call("SignalAndWaitForShutdown", ())
    }
}

//! Starting and stopping: `purlin serve`, `purlin worker` and `purlin console`.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum_server::Handle;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use purlin_platform::access::{create_private_folder, private_folder};
use purlin_platform::interrupts::Listener;
use purlin_state::{Backend, Compression};
use purlin_store::{Remote, Store};
use tokio_util::sync::CancellationToken;

use crate::access::{oidc, people};
use crate::app::{App, blocking};
use crate::database::{Db, sql};
use crate::files::{FileTable, META};
use crate::http::ConsoleToken;
use crate::keys::{KEY_FILE, MasterKey};
use crate::options::{Log, Serve, ServerOptions, Work};
use crate::refusal::{Refusal, Result};
use crate::stacks::survey::{self, Survey};
use crate::worker::Isolation;
use crate::{http, upkeep, worker};

const DATABASE: &str = "purlin.db";
/// Clients retry by themselves, so the server soon tells them of a store that does not answer.
pub const STORE_PATIENCE: Duration = Duration::from_secs(2);
const LAST_REQUESTS: Duration = Duration::from_secs(30);
/// Values nest deeply, and are walked recursively.
const STACK_SIZE: usize = 16 << 20;

/// `announce` takes what the operator must read: the address, and the first token.
pub fn serve(options: Serve, announce: Log, log: Log) -> purlin_core::Result<()> {
    run(log.clone(), async move |stopping| {
        let Serve { data, listen, database, store, key, tls, new_admin_token, mut settings, worker } =
            options;
        settings.oidc.iter().try_for_each(|provider| oidc::check_address(&provider.issuer).map(drop))?;
        // The key and the database may be links to somewhere else.
        let mut server_files = vec![data.clone(), data.join(KEY_FILE), data.join(DATABASE)];
        server_files.extend(tls.as_ref().map(|(_, key)| key.clone()));
        let (listener, tls) = (bind(listen)?, load_tls(tls).await?);
        let own_url = url_of(listener.local_addr()?, tls.is_some());
        if settings.url.is_empty() {
            settings.url.clone_from(&own_url);
        }
        make_private(&data)?;
        let db = Arc::new(match &database {
            Some(url) => Db::postgres(url).await?,
            None => Db::sqlite(&data.join(DATABASE)).await?,
        });
        db.migrate().await?;
        let master = MasterKey::load(&db, key, &data).await?;
        let backend = open_backend(&db, store, &settings, &data).await?;
        if let Some(group) = settings.oidc.as_ref().and_then(|provider| provider.admin_group.as_ref()) {
            people::admit_administrators(&db, group).await?;
        }
        // A certificate names the public address, and not this machine's.
        let jobs_url = if tls.is_some() { settings.url.clone() } else { own_url.clone() };
        let worker = match worker {
            Some(work) => Some((isolate(&db, &work, &server_files, &log).await?, work)),
            None => None,
        };
        let administrators_only =
            worker.as_ref().and_then(|(isolation, _)| isolation.administrators_only.clone());
        let app = App::new(db.clone(), backend, master, settings, log.clone());
        let app = Arc::new(App { administrators_only, ..app });
        if let Some(token) = people::first_administrator(&db, new_admin_token).await? {
            announce(&format!("The administrator's token, which is shown this once: {token}"));
        }
        announce(&format!("Listening on {own_url}"));

        // Its own deployments need the server until they have ended.
        let working = async {
            if let Some((isolation, work)) = worker {
                let server = if work.server.is_empty() { jobs_url } else { work.server.clone() };
                worker::run(db.clone(), Work { server, ..work }, isolation, log, stopping.clone()).await;
            }
            stopping.cancelled().await;
            app.stopping.cancel();
        };
        let listening = async {
            let served = listen_until_stopped(&app, listener, tls).await;
            stopping.cancel();
            served
        };
        let (served, (), ()) = tokio::join!(listening, upkeep::run(app.clone()), working);
        db.close().await;
        served
    })
}

pub fn work(database: String, work: Work, announce: Log, log: Log) -> purlin_core::Result<()> {
    run(log.clone(), async move |stopping| {
        let db = Db::postgres(&database).await?;
        db.check_version().await?;
        let isolation = isolate(&db, &work, &[], &log).await?;
        announce(&format!("Taking deployments for {}", work.server));
        worker::run(Arc::new(db), work, isolation, log, stopping).await;
        Ok(())
    })
}

async fn isolate(db: &Db, work: &Work, server_files: &[PathBuf], log: &Log) -> Result<Isolation> {
    make_private(&work.folder)?;
    Isolation::new(db, work, server_files, log).await
}

/// The console's pages that only read, over any backend, on loopback. The index lasts for as long as this does.
pub fn browse(backend: Backend, port: u16, announce: Log, log: Log) -> purlin_core::Result<()> {
    run(log.clone(), async move |stopping| {
        let (listener, folder) = (bind((Ipv4Addr::LOCALHOST, port).into())?, private_folder("purlin-")?);
        let db = Db::sqlite(&folder.path().join(DATABASE)).await?;
        db.migrate().await?;
        let settings =
            ServerOptions { url: url_of(listener.local_addr()?, false), ..ServerOptions::default() };
        let app = App::new(Arc::new(db), backend, MasterKey::random()?, settings, log);
        let token = ConsoleToken::new(listener.local_addr()?)?;
        let address = token.address(&app.settings.url);
        let app =
            Arc::new(App { survey: Some(Survey::default()), console_token: Some(token), stopping, ..app });
        survey::keep_up(&app).await;
        announce(&format!("The console is at {address}"));
        listen_until_stopped(&app, listener, None).await
    })
}

/// The first signal asks `main` to stop, and the second does not wait for it.
fn run(log: Log, main: impl AsyncFnOnce(CancellationToken) -> Result<()>) -> purlin_core::Result<()> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_SIZE).build()?;
    let result = runtime.block_on(async {
        let mut interrupts = Listener::new()?;
        let stopping = CancellationToken::new();
        let signals = async {
            interrupts.next().await;
            log("Stopping when the running work has ended. Another signal interrupts it.");
            stopping.cancel();
            interrupts.next().await;
        };
        tokio::select! {
            result = main(stopping.clone()) => result,
            () = signals => Err(Refusal::fault("interrupted")),
        }
    });
    runtime.shutdown_background();
    Ok(result?)
}

async fn open_backend(
    db: &Arc<Db>,
    store: Option<Remote>,
    settings: &ServerOptions,
    data: &Path,
) -> Result<Backend> {
    let in_database =
        || Remote::over(Box::new(FileTable(db.clone())), "files".into(), String::new(), STORE_PATIENCE);
    let place = store.as_ref().map_or("the database".into(), |store| store.locate(""));
    let options = purlin_state::BackendOptions {
        compression: Compression::None,
        lease_seconds: settings.lease_seconds,
        local_files: data.to_owned(),
    };
    let store = Store::Remote(store.unwrap_or_else(in_database));
    let known = sql!("SELECT value FROM installation WHERE name = 'store'").texts(db).await?.pop();
    let backend = blocking(move || {
        // An empty store would have every stack create its resources a second time.
        if let Some(was_at) = known
            && store.get(META.0)?.is_none()
        {
            return Err(Refusal::fault(format!(
                "the store is empty, and this server's files were in {was_at}"
            ))
            .hint("give the same --store as before, or copy the files to the new one first"));
        }
        let backend = Backend::open(store.clone(), options)?;
        if !backend.has_projects() {
            return Err(Refusal::fault("the store has Pulumi's old layout, without projects")
                .hint("serve an empty one, and bring each stack over with `purlin stack copy`"));
        }
        store.check_writable()?;
        store.create(META.0, META.1)?;
        Ok(backend)
    });
    let backend = backend.await?;
    let note = "INSERT INTO installation VALUES ('store', ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value";
    sql!(note, place).run(db).await.map(|()| backend)
}

async fn listen_until_stopped(
    app: &Arc<App>,
    listener: TcpListener,
    tls: Option<RustlsConfig>,
) -> Result<()> {
    let handle = Handle::new();
    let service = http::router(app).into_make_service_with_connect_info::<SocketAddr>();
    let (stopping, stopper) = (app.stopping.clone(), handle.clone());
    tokio::spawn(async move {
        stopping.cancelled().await;
        stopper.graceful_shutdown(Some(LAST_REQUESTS));
    });
    let server =
        axum_server::from_tcp(listener)?.acceptor(axum_server::accept::NoDelayAcceptor::new()).handle(handle);
    Ok(match tls {
        Some(tls) => server.map(|plain| RustlsAcceptor::new(tls).acceptor(plain)).serve(service).await,
        None => server.serve(service).await,
    }?)
}

fn bind(address: SocketAddr) -> Result<TcpListener> {
    let listener = TcpListener::bind(address)
        .map_err(|error| Refusal::fault(format!("cannot listen on {address}: {error}")))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

async fn load_tls(files: Option<(PathBuf, PathBuf)>) -> Result<Option<RustlsConfig>> {
    let Some((certificate, key)) = files else { return Ok(None) };
    let config = RustlsConfig::from_pem(fs_err::read(&certificate)?, fs_err::read(key)?).await;
    config
        .map(Some)
        .map_err(|error| Refusal::fault(format!("cannot use {} and its key: {error}", certificate.display())))
}

fn url_of(mut address: SocketAddr, has_tls: bool) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    format!("{}://{address}", if has_tls { "https" } else { "http" })
}

fn make_private(folder: &Path) -> Result<()> {
    let made = create_private_folder(folder);
    made.map_err(|error| Refusal::fault(format!("cannot create {}: {error}", folder.display())))
}

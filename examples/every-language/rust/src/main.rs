use purlin::Options;
use purlin::builtin::fs::{Directory, DirectoryArgs, File, FileArgs};
use purlin::builtin::random::{Password, PasswordArgs};

fn main() -> std::process::ExitCode {
    purlin::run(|ctx| {
        let title: String = ctx.config().require("title")?;
        let token = ctx.config().require_secret::<String>("apiToken")?;

        let site = Directory::new(ctx, "site", DirectoryArgs::new().path("out"));
        let at = |name| FileArgs::new().path(purlin::format!("{}/{}", site.path(), name));
        let page = File::new(ctx, "page", at("index.html").content(format!("<h1>{title}</h1>")));
        let settings = at("settings.env").content(purlin::format!("API_TOKEN={}", token));
        File::with_options(ctx, "settings", settings, Options::new().depends_on(&page));
        let admin = Password::new(ctx, "admin", PasswordArgs::new().length(24));

        ctx.export("page", page.path());
        ctx.export("checksum", page.sha256());
        ctx.export("adminPassword", admin.result());
        Ok(())
    })
}

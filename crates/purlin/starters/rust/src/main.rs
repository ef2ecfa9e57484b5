use std::process::ExitCode;

use purlin::Context;
use purlin::builtin::fs::{File, FileArgs};
use purlin::builtin::random::{Password, PasswordArgs};

fn main() -> ExitCode {
    purlin::run(program)
}

fn program(ctx: &Context) -> purlin::Result {
    let port: u16 = ctx.config().get("port")?.unwrap_or(8000);
    let password = Password::new(ctx, "adminPassword", PasswordArgs::new().length(24));

    // The password makes this content secret, so only the file's owner can read it.
    let content = purlin::format!("PORT={port}\nADMIN_PASSWORD={}\n", password.result());
    let path = format!("out/{}.env", ctx.stack());
    let settings = File::new(ctx, "settings", FileArgs::new().path(path).content(content));

    ctx.export("settingsFile", settings.path());
    ctx.export("adminPassword", password.result());
    Ok(())
}

#[test]
fn the_settings_are_secret() -> purlin::Result {
    let deployed = purlin::mocks::Mocks::new().run(program)?;
    assert!(deployed.resource("settings").secret_inputs.contains("content"));
    Ok(())
}

use std::process::ExitCode;

use purlin::builtin::fs::{Directory, DirectoryArgs, File, FileArgs};
use purlin::builtin::random::{Password, PasswordArgs};
use purlin::{Context, Options, Output};

fn main() -> ExitCode {
    purlin::run(program)
}

fn program(ctx: &Context) -> purlin::Result {
    let pages: Vec<String> =
        ctx.config().get("pages")?.unwrap_or_else(|| vec!["index".into(), "about".into()]);
    let folder = site(ctx, "site", &pages);

    let password = Password::new(ctx, "admin", PasswordArgs::new().length(24));
    let users = FileArgs::new().path(purlin::format!("{}/.users", folder));
    File::new(ctx, "users", users.content(purlin::format!("admin:{}\n", password.result())));

    ctx.export("folder", folder);
    ctx.export("adminPassword", password.result());
    Ok(())
}

/// A component is a function. This one returns the site's folder.
fn site(ctx: &Context, name: &str, pages: &[String]) -> Output<String> {
    let ctx = &ctx.component("example:web:Site", name, Options::new());
    let folder = Directory::new(ctx, name, DirectoryArgs::new().path("out"));
    for page in pages {
        let file = FileArgs::new().path(purlin::format!("{}/{}.html", folder.path(), page));
        File::new(ctx, format!("{name}-{page}"), file.content(format!("<h1>{page}</h1>\n")));
    }
    folder.path()
}

#[test]
fn each_page_is_in_the_folder() -> purlin::Result {
    let deployed = purlin::mocks::Mocks::new().config("pages", ["news"]).run(program)?;
    let page = deployed.resource("site-news");
    assert_eq!(page.inputs["path"], "out/news.html");
    assert!(page.dependencies.contains("site"));
    Ok(())
}

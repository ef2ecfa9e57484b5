//! The programs that tests/languages/test_rust.py deploys, with the lab provider. `TRIAL` chooses one.

use std::process::ExitCode;
use std::time::Duration;

use purlin::builtin::exec::{Command, CommandArgs};
use purlin::builtin::fs::{File, FileArgs};
use purlin::{
    Alias, Asset, Context, Input, Json, Moment, Options, Output, Provider, Resource, StackReference, map,
};

fn main() -> ExitCode {
    purlin::run(|ctx| match std::env::var("TRIAL")?.as_str() {
        "options" => options(ctx),
        "together" => together(ctx),
        "values" => values(ctx),
        "reader" => reader(ctx),
        "unopened" => unopened(ctx),
        "callbacks" => callbacks(ctx),
        "panicking hook" => panicking_hook(ctx),
        "renamed" => renamed(ctx),
        other => ending(ctx, other),
    })
}

fn thing(ctx: &Context, name: &str, value: impl Input<Json>, options: Options) -> Resource {
    Resource::new(ctx, "lab:index:Thing", name, map! { "value" => value }, options)
}

fn options(ctx: &Context) -> purlin::Result {
    let east = Provider::new(ctx, "lab", "east", map! { "region" => "east" }, Options::new());
    let group =
        ctx.component("demo:index:Group", "group", Options::new().provider(&east).retain_on_delete(true));
    let inner = thing(&group, "inner", 1, Options::new());
    group.export("arn", inner.output::<String>("arn"));
    let all = Options::new()
        .depends_on(group.resource())
        .protect(true)
        .deleted_with(&inner)
        .replace_with(&inner)
        .replacement_trigger("first")
        .ignore_changes("value")
        .replace_on_changes("size")
        .additional_secret_output("arn")
        .create_timeout(Duration::from_secs(90));
    thing(ctx, "outer", 2, all);
    Ok(())
}

/// Each waits until the other has begun.
fn together(ctx: &Context) -> purlin::Result {
    for (own, other) in [("a", "b"), ("b", "a")] {
        let create =
            format!("touch {own}; for _ in $(seq 1200); do [ -e {other} ] && exit; sleep 0.05; done; exit 1");
        Command::new(ctx, own, CommandArgs::new().create(create));
    }
    Ok(())
}

fn values(ctx: &Context) -> purlin::Result {
    let first = thing(ctx, "first", ctx.config().require_secret::<String>("word")?, Options::new());
    let arn = first.output::<String>("arn");
    let shouted = ctx.invoke::<Json>("lab:index:shout", map! { "text" => &arn }, Options::new());
    thing(ctx, "second", map! { "nested" => purlin::list![1, shouted] }, Options::new());
    let own = ctx.clone();
    arn.map_async(async move |arn| {
        tokio::time::sleep(Duration::from_millis(10)).await;
        own.export("late", thing(&own, "late", arn, Options::new()).id());
        Ok(())
    });
    let word = first.output::<String>("value");
    let file = File::new(ctx, "file", FileArgs::new().path("large").source(Asset::text("x".repeat(5 << 20))));
    ctx.warn(purlin::format!("the word is {}", word));
    ctx.info(format!("{word:?} in {}", ctx.stack()));
    ctx.export("word", word);
    ctx.export("size", file.size());
    Ok(())
}

fn reader(ctx: &Context) -> purlin::Result {
    let other = StackReference::new(ctx, "organization/demo/dev");
    ctx.export("word", other.output::<String>("word"));
    ctx.export("size", other.output::<u32>("size"));
    ctx.export("absent", other.output::<Option<u32>>("absent").map(|own| own.is_none()));
    Ok(())
}

fn unopened(ctx: &Context) -> purlin::Result {
    let (net, context) = (StackReference::new(ctx, "organization/net/dev"), ctx.clone());
    thing(ctx, "web", net.output::<String>("vpc"), Options::new());
    if std::env::var("USE")? != "plain" {
        net.output::<Option<String>>("password").map(move |password| {
            password.map(|text| thing(&context, "db", text.len() as u32, Options::new()))
        });
    }
    Ok(())
}

fn callbacks(ctx: &Context) -> purlin::Result {
    let note = ctx.hook("note", async |event| {
        let (name, value) = (event.name, &event.new_outputs["value"]);
        Ok(std::fs::write(format!("{name}.note"), format!("{value} {}", event.old_outputs["value"]))?)
    });
    let doubling = Options::new().transform(|draft| {
        if draft.type_token() == "lab:index:Thing" {
            draft.set_input("value", draft.input("value").map(|value| value.as_i64().map(|own| 2 * own)));
            draft.add_options(Options::new().ignore_changes("size"));
        }
        Ok(())
    });
    let group = ctx.component("demo:index:Group", "group", doubling);
    let hooked = Options::new().hook(Moment::AfterCreate, &note).hook(Moment::BeforeDelete, &note);
    thing(&group, "a", 21, hooked.ignore_changes("colour"));

    let again = ctx.error_hook("again", async |event| Ok(event.errors.len() < 2));
    let flaky = CommandArgs::new().create("[ -e tried ] || { touch tried; exit 1; }");
    Command::with_options(ctx, "flaky", flaky, Options::new().on_error(&again));
    Ok(())
}

fn panicking_hook(ctx: &Context) -> purlin::Result {
    let check = ctx.hook("check", async |_| panic!("no region"));
    thing(ctx, "a", 1, Options::new().hook(Moment::BeforeCreate, &check));
    Ok(())
}

fn renamed(ctx: &Context) -> purlin::Result {
    let group = ctx.component("demo:index:Group", "group", Options::new());
    thing(&group, "b", 1, Options::new().alias(Alias::new().name("a").no_parent()));
    Ok(())
}

/// All but `whole` end badly before `b` is declared.
fn ending(ctx: &Context, how: &str) -> purlin::Result {
    let arn: Output<String> = thing(ctx, "a", 1, Options::new()).output("arn");
    let last = match how {
        "returns" => return Err("no region".into()),
        "fails" => arn.try_map(|_| Err("no region".into())),
        "panics" => arn.map(|_| panic!("no region")),
        "exits" => arn.map(|_| std::process::exit(0)),
        "continues" => {
            let (own, failing) = (ctx.clone(), Command::new(ctx, "c", CommandArgs::new().create("exit 1")));
            failing.stdout().map(move |text| thing(&own, "b", text, Options::new()));
            return Ok(());
        }
        _ => arn,
    };
    thing(ctx, "b", last, Options::new());
    Ok(())
}

use purlin_lab::enums::Colour;
use purlin_lab::shapes::v1::inputs::TreeArgs;
use purlin_lab::{Provider, ProviderArgs, ShoutArgs, Thing, ThingArgs};

fn main() -> std::process::ExitCode {
    purlin::run(|ctx| {
        let leaf = |name| TreeArgs::new().leaf_name(name);
        let tree = leaf("a").left_tree(leaf("b")).items([("snake_key", leaf("c"))]);
        let args = ThingArgs::new().value(tree).colour(Colour::DarkRed).pass_word("s3cr3t");
        let east = Provider::new(ctx, "east", ProviderArgs::new().region("east"));
        let thing = Thing::with_options(ctx, "a", args, purlin::Options::new().provider(&east));
        let left = thing.value().try_map(|tree| Ok(tree.left_tree.ok_or("no tree")?.leaf_name));
        ctx.export("left", purlin_lab::shout(ctx, ShoutArgs::new().text(left)).map(|own| own.text));
        ctx.export("isRed", thing.colour().map(|own| own == Colour::DarkRed));
        Ok(())
    })
}

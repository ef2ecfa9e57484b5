use clap::{Args, Subcommand};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use purlin_core::Result;
use purlin_environments::{Existence, Name, Reference, Revision, Tag, Version};
use purlin_report::text::one_line;
use serde_json::json;

use super::{EnvSession, Force};
use crate::errors::usage;

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct VersionCommand {
    /// The revision to describe, as PROJECT/NAME@VERSION
    environment: Option<String>,
    #[command(flatten)]
    look: Look,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Args)]
struct Look {
    /// Show times in UTC
    #[arg(long)]
    utc: bool,
    #[arg(long, hide = true)]
    pager: Option<String>,
}

#[derive(Subcommand)]
enum Action {
    /// List the revisions, newest first
    History(Listing),
    /// Make an earlier definition the latest again, as a new revision
    Rollback(Target),
    /// Give a revision a name, or move that name
    Tag(TagCommand),
}

#[derive(Args)]
struct Listing {
    /// The environment, as PROJECT/NAME
    environment: Option<String>,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
    #[command(flatten)]
    look: Look,
}

#[derive(Args)]
struct Target {
    /// The revision or tag, as PROJECT/NAME@VERSION
    environment: Option<String>,
    #[command(flatten)]
    force: Force,
}

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
struct TagCommand {
    /// The tag, as PROJECT/NAME@TAG
    tag: Option<String>,
    /// The revision that gets it, as @VERSION [default: @latest]
    revision: Option<String>,
    #[command(flatten)]
    force: Force,
    #[command(flatten)]
    _look: Look,
    #[command(subcommand)]
    action: Option<TagAction>,
}

#[derive(Subcommand)]
enum TagAction {
    /// List the tags
    #[command(alias = "list")]
    Ls(Listing),
    /// Remove a tag
    #[command(aliases = ["remove", "delete"])]
    Rm(Target),
}

impl VersionCommand {
    pub fn run(self, session: &EnvSession<'_>) -> Result<()> {
        match self.action {
            None => {
                let revision = session.revision(&session.environment(self.environment)?)?;
                session.ui.print(&self.look.describe(&revision, &tags_of(session, &revision.name)?))
            }
            Some(Action::History(listing)) => listing.history(session),
            Some(Action::Rollback(target)) => target.roll_back(session),
            Some(Action::Tag(command)) => command.run(session),
        }
    }
}

impl TagCommand {
    fn run(self, session: &EnvSession<'_>) -> Result<()> {
        match self.action {
            Some(TagAction::Ls(listing)) => listing.tags(session),
            Some(TagAction::Rm(target)) => {
                let (name, tag) = tag_in(&session.environment(target.environment)?)?;
                session.environments.remove_tag(&name, &tag, target.force.force)
            }
            None => {
                let (tag, [version]) = session.arguments(self.tag, [self.revision])?;
                let (name, tag) = tag_in(&tag)?;
                let version = version.map(|text| Version::parse(text.trim_start_matches('@'))).transpose()?;
                let revision = session.environments.catalog.get(&name.at(version.unwrap_or_default()))?;
                session.environments.set_tag(&tag, &revision, self.force.force)?;
                session.ui.note(format!("{name}@{tag} is revision {}", revision.number));
                Ok(())
            }
        }
    }
}

fn tag_in(text: &str) -> Result<(Name, String)> {
    let Reference { name, version: Version::Tag(tag) } = Reference::parse(text)? else {
        let hint = "write PROJECT/NAME@TAG; `latest` moves by itself";
        return Err(usage(format!("`{text}` names no tag")).hint(hint));
    };
    Ok((name, tag))
}

/// The tags include `latest`, which is not stored.
fn tags_of(session: &EnvSession<'_>, name: &Name) -> Result<Vec<Tag>> {
    let latest = session.environments.catalog.latest(name)?;
    let mut tags = session.environments.catalog.tags(&latest)?;
    let Revision { number, created, author, .. } = latest;
    tags.push(Tag { name: Version::Latest.to_string(), number, modified: created, author });
    tags.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(tags)
}

fn names_of<'a>(tags: &'a [Tag], revision: &Revision) -> Vec<&'a str> {
    tags.iter().filter(|tag| tag.number == revision.number).map(|tag| tag.name.as_str()).collect()
}

impl Listing {
    fn history(self, session: &EnvSession<'_>) -> Result<()> {
        let (catalog, ui) = (&session.environments.catalog, session.ui);
        let last = session.revision(&session.environment(self.environment)?)?;
        let (revisions, tags) = (catalog.history(&last)?, tags_of(session, &last.name)?);
        if !self.json {
            let described = revisions.iter().map(|revision| self.look.describe(revision, &tags));
            return ui.print(&Vec::from_iter(described).join("\n\n"));
        }
        let entry = |revision: &Revision| {
            json!({
                "number": revision.number,
                "created": revision.created.to_string(),
                "creatorLogin": revision.author,
                "creatorName": revision.author,
                "tags": names_of(&tags, revision),
                "note": revision.note,
            })
        };
        ui.print_json(&json!({ "revisions": Vec::from_iter(revisions.iter().map(entry)) }))
    }

    fn tags(self, session: &EnvSession<'_>) -> Result<()> {
        let tags = tags_of(session, &session.name(self.environment)?)?.into_iter();
        if self.json {
            let entry = |Tag { name, number, modified, author }| json!({ "name": name, "revision": number, "modified": modified.to_string(), "editorLogin": author });
            return session.ui.print_json(&json!({ "tags": Vec::from_iter(tags.map(entry)) }));
        }
        let rows =
            tags.map(|tag| vec![tag.name, tag.number.to_string(), self.look.time(tag.modified), tag.author]);
        session.ui.print_table(&["NAME", "REVISION", "MODIFIED", "EDITOR"], rows)
    }
}

impl Target {
    fn roll_back(self, session: &EnvSession<'_>) -> Result<()> {
        let reference = Reference::parse(&session.environment(self.environment)?)?;
        if reference.version == Version::Latest {
            return Err(usage("no revision is named").hint(format!("write {}@REVISION", reference.name)));
        }
        let (environments, force) = (&session.environments, self.force.force);
        let earlier = environments.catalog.get(&reference)?;
        session.report(&environments.write(&reference.name, Existence::Existing, force, |draft| {
            draft.note = format!("rolled back to revision {}", earlier.number);
            draft.restore(&earlier)
        })?);
        Ok(())
    }
}

impl Look {
    fn time(&self, time: Timestamp) -> String {
        let zone = if self.utc { TimeZone::UTC } else { TimeZone::system() };
        time.to_zoned_datetime(zone).strftime("%Y-%m-%d %H:%M:%S %z").to_string()
    }

    fn describe(&self, revision: &Revision, tags: &[Tag]) -> String {
        let tags = match &names_of(tags, revision)[..] {
            [] => String::new(),
            [tag] => format!(" (tag: {tag})"),
            several => format!(" (tags: {})", several.join(", ")),
        };
        let note = one_line(&revision.note);
        let note = if note.is_empty() { note } else { format!("\nNote:   {note}") };
        let (author, date) = (one_line(&revision.author), self.time(revision.created));
        format!("revision {}{tags}\nAuthor: {author}\nDate:   {date}{note}", revision.number)
    }
}

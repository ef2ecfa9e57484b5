//! Users and teams.

use purlin_core::stack::check_name;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Role;
use super::grants::{self, NewGrant};
use super::tokens::{self, TokenKind};
use crate::audit::Actor;
use crate::database::{Db, json, sql};
use crate::http::{Page, Paging};
use crate::refusal::{Refusal, Result, check_text};
use crate::time::{DAY, Time};

const FIRST_USER: &str = "admin";
const FIRST_TOKEN_DAYS: i64 = 90;
/// The team of `--oidc-admin-group`.
const ADMINISTRATORS: &str = "administrators";

#[derive(Serialize, sqlx::FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct User {
    pub name: String,
    /// As the identity provider gave them at the last sign-in.
    #[sqlx(json)]
    pub groups: Vec<String>,
    pub disabled: bool,
    pub signed_in: Option<Time>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct UserChange {
    /// A disabled user's tokens and sessions stop working at once. Left out, it stays as it is.
    pub disabled: Option<bool>,
}

#[derive(Serialize, sqlx::FromRow, ToSchema)]
pub struct Team {
    pub name: String,
    #[sqlx(json)]
    pub groups: Vec<String>,
    #[sqlx(json)]
    pub members: Vec<String>,
}

/// What is left out stays as it is.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Membership {
    /// The identity provider's groups whose members belong to the team.
    pub groups: Option<Vec<String>>,
    /// The names of other users who do.
    pub members: Option<Vec<String>>,
}

pub async fn user(db: &Db, name: &str) -> Result<Option<User>> {
    sql!("SELECT * FROM users WHERE name = ?", name).one(db).await
}

pub async fn users(db: &Db, paging: &Paging) -> Result<Page<User>> {
    paging.by_name(db, sql!("SELECT * FROM users WHERE true"), |user: &User| user.name.clone()).await
}

pub async fn put_user(db: &Db, actor: &Actor, name: &str, change: UserChange) -> Result<User> {
    check_text("a user's name", name, 200)?;
    let (transaction, subject) = (db.begin().await?, format!("user:{name}"));
    if change.disabled == Some(true) && actor.name == subject {
        return Err(Refusal::conflict("you cannot disable yourself"));
    }
    let was_disabled = user(&transaction, name).await?.is_some_and(|old| old.disabled);
    let user = insert_user(&transaction, name, change.disabled.unwrap_or(was_disabled)).await?;
    let detail = if user.disabled { "disabled" } else { "enabled" };
    actor.commit(transaction, "user.set", &subject, detail).await?;
    Ok(user)
}

async fn insert_user(db: &Db, name: &str, disabled: bool) -> Result<User> {
    let insert = "INSERT INTO users (name, groups, disabled) VALUES (?, '[]', ?) \
        ON CONFLICT (name) DO UPDATE SET disabled = excluded.disabled RETURNING *";
    sql!(insert, name, disabled).only(db).await
}

/// A user keeps the name of their first sign-in and never gets a taken one, since people may choose their own.
pub async fn sign_in(db: &Db, identity: &str, name: &str, groups: &[String]) -> Result<User> {
    check_text("the name from the identity provider", name, 200)?;
    let insert = "INSERT INTO users (name, identity, groups) VALUES (?, ?, '[]') ON CONFLICT DO NOTHING";
    sql!(insert, name, identity).run(db).await?;
    let update = "UPDATE users SET groups = ?, signed_in = ? WHERE identity = ? RETURNING *";
    match sql!(update, json(&groups), Time::now(), identity).one::<User>(db).await? {
        Some(user) if user.disabled => Err(Refusal::forbidden(format!("the user {} is disabled", user.name))),
        Some(user) => Ok(user),
        None => Err(Refusal::conflict(format!("the name {name} belongs to another user"))
            .hint("an administrator can choose another claim with --oidc-name-claim")),
    }
}

pub async fn teams(db: &Db, paging: &Paging) -> Result<Page<Team>> {
    paging.by_name(db, sql!("SELECT * FROM teams WHERE true"), |team: &Team| team.name.clone()).await
}

pub async fn teams_of(db: &Db, user: &User) -> Result<Vec<String>> {
    let teams = sql!("SELECT * FROM teams ORDER BY name").all::<Team>(db).await?.into_iter();
    let has = |team: &Team| {
        team.members.contains(&user.name) || team.groups.iter().any(|group| user.groups.contains(group))
    };
    Ok(teams.filter(has).map(|team| team.name).collect())
}

pub async fn put_team(db: &Db, actor: &Actor, name: &str, membership: Membership) -> Result<Team> {
    check_name("team", name)?;
    membership.groups.iter().flatten().try_for_each(|group| check_text("a group", group, 500))?;
    let transaction = db.begin().await?;
    for member in membership.members.iter().flatten() {
        check_subject(&transaction, &format!("user:{member}")).await?;
    }
    sql!("INSERT INTO teams VALUES (?, '[]', '[]') ON CONFLICT DO NOTHING", name).run(&transaction).await?;
    let update = "UPDATE teams SET groups = coalesce(?, groups), members = coalesce(?, members) \
        WHERE name = ? RETURNING *";
    let team: Team =
        sql!(update, json(&membership.groups), json(&membership.members), name).only(&transaction).await?;
    let detail = format!("groups: {}; members: {}", team.groups.join(", "), team.members.join(", "));
    actor.commit(transaction, "team.set", &format!("team:{name}"), &detail).await?;
    Ok(team)
}

/// Its grants and tokens go with it, or a later team of that name would have them.
pub async fn remove_team(db: &Db, actor: &Actor, name: &str) -> Result<()> {
    let (transaction, subject) = (db.begin().await?, format!("team:{name}"));
    if !sql!("DELETE FROM teams WHERE name = ? RETURNING name", name).finds(&transaction).await? {
        return Err(Refusal::missing(format!("team {name}")));
    }
    sql!("DELETE FROM grants WHERE subject = ?", &subject).run(&transaction).await?;
    sql!("DELETE FROM tokens WHERE subject = ?", &subject).run(&transaction).await?;
    actor.commit(transaction, "team.removed", &subject, "").await
}

pub async fn check_subject(db: &Db, subject: &str) -> Result<()> {
    let (query, name) = match subject.split_once(':') {
        Some(("user", name)) => ("SELECT 1 FROM users WHERE name = ?", name),
        Some(("team", name)) => ("SELECT 1 FROM teams WHERE name = ?", name),
        _ => {
            return Err(Refusal::invalid(format!("`{subject}` is not a subject"))
                .hint("write user:NAME or team:NAME"));
        }
    };
    if sql!(query, name).finds(db).await? {
        return Ok(());
    }
    Err(Refusal::invalid(format!("there is no {subject}"))
        .hint("a user exists once they have signed in, or were added"))
}

/// Returns a token for the first administrator on the first call, and later only if `anew` is set.
pub async fn first_administrator(db: &Db, anew: bool) -> Result<Option<String>> {
    let transaction = db.begin().await?;
    let mark =
        "INSERT INTO installation VALUES ('first administrator', ?) ON CONFLICT DO NOTHING RETURNING name";
    if !sql!(mark, FIRST_USER).finds(&transaction).await? && !anew {
        return Ok(None);
    }
    let subject = format!("user:{FIRST_USER}");
    insert_user(&transaction, FIRST_USER, false).await?;
    grants::insert(&transaction, &administrator(&subject)).await?;
    let seconds = FIRST_TOKEN_DAYS * DAY;
    let issued = tokens::issue(&transaction, TokenKind::Personal, &subject, "first", seconds, None).await?;
    Actor::system().commit(transaction, "token.created", &subject, "printed by purlin serve").await?;
    Ok(Some(issued.secret))
}

pub async fn admit_administrators(db: &Db, group: &str) -> Result<()> {
    let known = sql!("SELECT * FROM teams WHERE name = ?", ADMINISTRATORS).one::<Team>(db).await?;
    if known.as_ref().is_some_and(|team| team.groups == [group]) {
        return Ok(());
    }
    let members = known.map(|team| team.members).unwrap_or_default();
    let membership = Membership { groups: Some(vec![group.into()]), members: Some(members) };
    put_team(db, &Actor::system(), ADMINISTRATORS, membership).await?;
    grants::add(db, &Actor::system(), administrator(&format!("team:{ADMINISTRATORS}"))).await.map(drop)
}

fn administrator(subject: &str) -> NewGrant {
    NewGrant { subject: subject.into(), role: Role::Administer, scope: "*".into() }
}

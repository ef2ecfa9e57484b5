//! Whether the providers of two records look at one place.

use purlin_core::Properties;
use purlin_core::identity::{Facts, Location, Reach};

use super::is_private;

#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Same,
    /// With the reason.
    Different(String),
    Unsure,
    /// The providers use different endpoints. Not even an ARN settles that, since an emulator issues the cloud's ARNs.
    OtherEndpoint,
}

/// Where one record's provider stands.
#[derive(Clone, Copy)]
pub struct Located<'a> {
    pub facts: &'a Facts,
    pub settings: &'a Properties,
    pub location: &'a Location,
}

impl Located<'_> {
    pub fn account(&self) -> Option<&String> {
        self.facts.account.as_ref().or(self.location.account.as_ref())
    }

    fn region(&self) -> Option<&String> {
        self.facts.region.as_ref().or(self.location.region.as_ref())
    }
}

/// What a provider's config omits comes from variables and files. `same_surroundings` says that both share those.
pub fn place(a: Located<'_>, b: Located<'_>, same_surroundings: bool) -> Place {
    let reach = a.facts.reach;
    let (accounts, regions) = (a.account().zip(b.account()), a.region().zip(b.region()));
    if let Some((first, second)) = accounts
        && first != second
        && reach != Reach::World
    {
        return Place::Different(format!("one is in the account {first}, and the other in {second}"));
    }
    if let Some((first, second)) = regions
        && first != second
        && reach == Reach::Region
    {
        return Place::Different(format!("one is in {first}, and the other in {second}"));
    }
    let is_same = match (&a.location.service, &b.location.service) {
        (Some(first), Some(second)) if first == second => {
            let same_account =
                accounts.is_some() || same_surroundings && a.location.credentials == b.location.credentials;
            let same_region =
                regions.is_some() || same_surroundings && a.location.region == b.location.region;
            match reach {
                Reach::World => true,
                Reach::Account => same_account,
                Reach::Region => same_account && same_region,
            }
        }
        (Some(_), Some(_)) => return Place::OtherEndpoint,
        _ => same_surroundings && same_settings(a.settings, b.settings),
    };
    if is_same { Place::Same } else { Place::Unsure }
}

/// Whether two providers have the same config, apart from the plugin's version and download URL.
pub fn same_settings(a: &Properties, b: &Properties) -> bool {
    let counts =
        |key: &&String| !is_private(key) && !["version", "pluginDownloadURL"].contains(&key.as_str());
    let agrees = |key: &String| a.get(key).zip(b.get(key)).is_some_and(|(a, b)| a.same_as(b));
    a.keys().chain(b.keys()).filter(counts).all(agrees)
}

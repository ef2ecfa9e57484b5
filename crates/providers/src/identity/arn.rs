//! Amazon's resource names: `arn:PARTITION:SERVICE:REGION:ACCOUNT:RESOURCE`.

#[derive(Clone, Copy)]
pub struct Arn<'a> {
    pub text: &'a str,
    service: &'a str,
    pub region: Option<&'a str>,
    pub account: Option<&'a str>,
    resource: &'a str,
}

impl<'a> Arn<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut parts = text.strip_prefix("arn:")?.splitn(5, ':').skip(1);
        let (service, region, account) = (parts.next()?, parts.next()?, parts.next()?);
        Some(Self {
            text,
            service,
            region: (!region.is_empty()).then_some(region),
            account: (!account.is_empty()).then_some(account),
            resource: parts.next().filter(|resource| !resource.is_empty())?,
        })
    }

    /// A provider that is told not to ask for its account leaves it out of the ARNs that it puts together.
    pub fn is_unique(&self) -> bool {
        self.account.is_some() || (self.region.is_none() && ["s3", "route53"].contains(&self.service))
    }

    /// What follows the kind of resource, as in `function:NAME` or `cluster/NAME`.
    pub fn name(&self) -> &'a str {
        self.resource.split_once([':', '/']).map_or(self.resource, |(_, name)| name)
    }
}

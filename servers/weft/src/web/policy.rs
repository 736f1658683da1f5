//! Which URLs and addresses may be fetched. Nothing here touches the network.

use std::net::IpAddr;

use grove_mcp::{Error, Result};
use grove_mcp_common::address::Kind;
use url::{Host, Url};

use crate::Config;

const METADATA_NAMES: [&str; 2] = ["metadata.google.internal", "metadata.internal"];

/// The rules of `tools.urlPolicy`.
#[derive(Clone, Debug)]
pub(crate) struct UrlPolicy {
    enabled: bool,
    allow_private: bool,
    allowed: Vec<String>,
    blocked: Vec<String>,
}

impl From<&Config> for UrlPolicy {
    fn from(config: &Config) -> Self {
        let settings = &config.tools.url_policy;
        let hosts = |list: &[String]| list.iter().map(|host| canonical(host)).collect();
        Self {
            enabled: settings.enabled,
            allow_private: settings.allow_private,
            allowed: hosts(&settings.allowed_domains),
            blocked: hosts(&settings.blocked_domains),
        }
    }
}

impl UrlPolicy {
    /// Checks all that the URL itself shows. A name's addresses are for [`Self::check_address`].
    pub(crate) fn check(&self, url: &str) -> Result<Url> {
        let url = Url::parse(url).map_err(|cause| invalid(&cause.to_string()))?;
        let ("http" | "https", Some(host)) = (url.scheme(), url.host()) else {
            return Err(invalid("it has another scheme"));
        };
        let name = canonical(&host.to_string());
        if self.exempts(&name) {
            return Ok(url);
        }
        if self.blocked.contains(&name) {
            return Err(refusal(&name, "is in tools.urlPolicy.blockedDomains"));
        }
        let kind = match host {
            Host::Ipv4(address) => Kind::of(address.into()),
            Host::Ipv6(address) => Kind::of(address.into()),
            Host::Domain(_) if METADATA_NAMES.contains(&name.as_str()) => Kind::Metadata,
            Host::Domain(_) if name.rsplit('.').next() == Some("localhost") => Kind::Private,
            Host::Domain(_) => Kind::Public,
        };
        self.check_kind(&name, kind).map(|()| url)
    }

    /// Checks an address that a name resolves to.
    pub(super) fn check_address(&self, name: &str, address: IpAddr) -> Result<()> {
        let name = canonical(name);
        if self.exempts(&name) {
            return Ok(());
        }
        if self.blocked.contains(&canonical(&address.to_string())) {
            let reason = "has an address that is in tools.urlPolicy.blockedDomains";
            return Err(refusal(&name, reason));
        }
        self.check_kind(&name, Kind::of(address))
    }

    fn exempts(&self, name: &String) -> bool {
        !self.enabled || self.allowed.contains(name)
    }

    fn check_kind(&self, name: &str, kind: Kind) -> Result<()> {
        match kind {
            Kind::Metadata => Err(refusal(name, "is a cloud's metadata service")),
            Kind::Private if !self.allow_private => Err(refusal(name, "is a private address")
                .with_hint("The operator can list it in tools.urlPolicy.allowedDomains.")),
            Kind::Private | Kind::Public => Ok(()),
        }
    }
}

/// One spelling for each host, whatever its letter case, script, brackets or final dot.
fn canonical(host: &str) -> String {
    let host = host.trim().trim_end_matches('.');
    match Host::parse(host).or_else(|_| Host::parse(&format!("[{host}]"))) {
        Ok(Host::Ipv6(address)) => address.to_canonical().to_string(),
        Ok(host) => host.to_string(),
        Err(_) => host.to_owned(),
    }
}

fn invalid(reason: &str) -> Error {
    let message = format!("Not an http:// or https:// URL: {reason}");
    Error::new("invalid_arguments", message)
}

fn refusal(host: &str, reason: &str) -> Error {
    let message = format!("URL rejected: {host} {reason}");
    Error::new("permission_denied", message)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(change: impl FnOnce(&mut crate::config::UrlPolicy)) -> UrlPolicy {
        let mut config = Config::default();
        change(&mut config.tools.url_policy);
        UrlPolicy::from(&config)
    }

    fn check_refused(policy: &UrlPolicy, hosts: &str) {
        for host in hosts.split(' ') {
            let error = policy.check(&format!("http://{host}/")).unwrap_err();
            assert_eq!(error.code(), "permission_denied", "{host}");
        }
    }

    #[test]
    fn a_private_host_is_refused_in_any_spelling() {
        let policy = policy(|_| {});
        let hosts = "127.1 2130706433 0x7f.1 0177.0.0.1 [::1] a.example@10.0.0.1 A.LocalHost.";
        check_refused(&policy, hosts);
        assert!(policy.check("HTTPS://10.example/").is_ok());
    }

    #[test]
    fn listed_hosts_match_in_any_spelling() {
        let hosts = ["Bücher.example", "11.0.0.1", "2a00::1"];
        let policy = policy(|it| it.blocked_domains = hosts.map(String::from).into());
        check_refused(
            &policy,
            "BÜCHER.example. xn--bcher-kva.example:81 [::ffff:11.0.0.1] [2a00:0::1]",
        );
        let resolved = policy.check_address("a.example", [11, 0, 0, 1].into());
        assert!(resolved.is_err());
    }

    #[test]
    fn allowing_private_addresses_does_not_allow_metadata() {
        let policy = policy(|it| it.allow_private = true);
        assert!(policy.check("http://10.0.0.1/").is_ok());
        check_refused(&policy, "169.254.169.254 Metadata.Google.Internal.");
    }

    #[test]
    fn a_name_is_judged_by_its_address_unless_it_is_exempt() {
        let policy = policy(|it| it.allowed_domains = vec!["wiki.example".into()]);
        let private = [10, 0, 0, 1].into();
        assert!(policy.check_address("wiki.example", private).is_ok());
        assert!(policy.check_address("a.wiki.example", private).is_err());
    }

    #[test]
    fn a_disabled_policy_checks_only_the_scheme() {
        let policy = policy(|it| it.enabled = false);
        assert!(policy.check("http://10.0.0.1/").is_ok());
        assert!(policy.check("ftp://a.example/").is_err());
    }
}

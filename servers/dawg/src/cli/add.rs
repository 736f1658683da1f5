//! `dawg add`

use clap::ValueEnum;
use grove_mcp::{Error, Result, WritePermit};

use super::ask;
use crate::App;
use crate::issues::{ApiToken, JiraSettings, LinearSettings};

#[derive(clap::Args)]
pub(super) struct Options {
    /// What to connect. It is asked for if absent
    service: Option<Service>,
    /// Where the API is, for Linear behind a proxy or for Jira with a scoped token
    #[arg(long, value_name = "URL")]
    api_url: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Service {
    Github,
    Linear,
    Jira,
}

pub(super) async fn run(permit: &WritePermit, app: &App, options: Options) -> Result<()> {
    let service = match options.service {
        Some(service) => service,
        None => Service::from_str(&ask::required("github, linear or jira")?, true)
            .map_err(|problem| Error::new("usage", problem))?,
    };
    let user = match service {
        Service::Github => {
            app.delivery.check_github().await?;
            println!("GitHub answers for this repository. Its token is not stored.");
            return Ok(());
        }
        Service::Linear => {
            app.issues
                .connect_linear(permit, linear(options.api_url)?)
                .await?
        }
        Service::Jira => {
            app.issues
                .connect_jira(permit, jira(options.api_url)?)
                .await?
        }
    };
    println!("Connected as {user}.");
    Ok(())
}

fn linear(base_url: Option<String>) -> Result<LinearSettings> {
    Ok(LinearSettings {
        api_key: ask::secret("Personal API key")?,
        default_team_key: ask::optional("Default team's key (optional)")?,
        base_url,
    })
}

fn jira(api_url: Option<String>) -> Result<JiraSettings> {
    let site = ask::required("Site, such as https://acme.atlassian.net")?;
    let token = ApiToken {
        email: ask::text("Email (none for Data Center)", "")?,
        token: ask::secret("API token")?,
        site_url: api_url.is_some().then(|| site.clone()),
        base_url: api_url.unwrap_or(site),
    };
    Ok(JiraSettings {
        auth_method: "api-token".to_owned(),
        api_token: Some(token),
        oauth: None,
        default_project_key: ask::optional("Default project's key (optional)")?,
    })
}

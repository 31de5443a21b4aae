//! A learner's side of the workshop server.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use ureq::Agent;
use ureq::http::{Request, Uri};
use ureq::tls::{PemItem, RootCerts, TlsConfig};
use warpcamp_text::files::At;

use crate::disk;
use crate::error::{Error, Result};
use crate::protocol::{Join, Joined, Problem, Profile, Quizzes, Ticket, Work};

/// Long enough for a server to be restarted.
const PATIENCE: Duration = Duration::from_secs(90);

/// It is kept with the user's settings, since a workspace gets pushed and handed in.
#[derive(Clone, Serialize, Deserialize)]
pub struct Membership {
    pub server: String,
    pub token: String,
}

pub struct Client {
    agent: Agent,
    pub membership: Membership,
}

enum Failure {
    /// Worth trying again.
    Unreachable(String),
    Refused(String),
}

impl Membership {
    fn path() -> Result<PathBuf> {
        let folder = dirs::config_dir().ok_or(Error::other("there is no home folder"))?;
        Ok(folder.join("warpcamp/class.json"))
    }

    pub fn load() -> Result<Option<Self>> {
        disk::load_if_present(&Self::path()?)
    }

    pub fn save(&self) -> Result<()> {
        disk::save(&Self::path()?, self)
    }
}

impl Client {
    pub fn new(Membership { server, token }: Membership) -> Result<Self> {
        let server = server.trim().trim_end_matches('/');
        let server = format!("{}{server}", if server.contains("://") { "" } else { "http://" });
        let address = server.parse::<Uri>().ok();
        let address = address.filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let address = address.ok_or(Error::Other(format!("{server:?} is not a web address")))?;

        let mut settings = Agent::config_builder()
            .tls_config(tls()?)
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(Duration::from_secs(10)))
            .timeout_global(Some(Duration::from_secs(60)));
        if matches!(address.host(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            settings = settings.proxy(None);
        }
        let membership = Membership { server, token: token.trim().into() };
        Ok(Self { agent: settings.build().into(), membership })
    }

    pub fn join(server: &str, code: &str, name: &str) -> Result<Self> {
        let mut client = Self::new(Membership { server: server.into(), token: String::new() })?;
        let join = Join { code: code.into(), name: name.into() };
        let Joined { token } = client.ask("POST", "join", Some(&join), None)?;
        client.membership.token = token;
        Ok(client)
    }

    pub fn profile(&self) -> Result<Profile> {
        self.ask("GET", "me", None::<&()>, None)
    }

    /// The server counts the same files once, so this is safe to repeat, and does so while the
    /// server is away. It tells `waiting` why.
    pub fn submit(&self, work: &Work, waiting: &dyn Fn(&str)) -> Result<Ticket> {
        self.ask("POST", "submissions", Some(work), Some(waiting))
    }

    pub fn ticket(&self, id: i64, waiting: &dyn Fn(&str)) -> Result<Ticket> {
        self.ask("GET", &format!("submissions/{id}"), None::<&()>, Some(waiting))
    }

    pub fn send_quizzes(&self, quizzes: &Quizzes) -> Result<()> {
        self.ask("PUT", "quizzes", Some(quizzes), None)
    }

    fn ask<T: DeserializeOwned>(
        &self,
        method: &str,
        path: &str,
        body: Option<&impl Serialize>,
        waiting: Option<&dyn Fn(&str)>,
    ) -> Result<T> {
        let body = body.map(serde_json::to_vec).transpose().map_err(Error::other)?;
        let (start, server) = (Instant::now(), &self.membership.server);
        loop {
            match (self.ask_once(method, path, body.as_deref().unwrap_or_default()), waiting) {
                (Ok(answer), _) => return Ok(answer),
                (Err(Failure::Unreachable(why)), Some(waiting)) if start.elapsed() < PATIENCE => {
                    waiting(&why);
                    std::thread::sleep(Duration::from_secs(1));
                }
                (Err(Failure::Unreachable(why)), _) => {
                    return Err(Error::Other(format!("cannot reach {server}: {why}")));
                }
                (Err(Failure::Refused(why)), _) => {
                    return Err(Error::Other(crate::batch::printable(&why)));
                }
            }
        }
    }

    fn ask_once<T: DeserializeOwned>(
        &self,
        method: &str,
        path: &str,
        body: &[u8],
    ) -> Result<T, Failure> {
        let Membership { server, token } = &self.membership;
        let request = Request::builder().method(method).uri(format!("{server}/api/v1/{path}"));
        let request = request.header("authorization", format!("Bearer {token}"));
        let request = request.header("content-type", "application/json").body(body);
        let request = request.map_err(|_| Failure::Refused("that is not a token".into()))?;
        let unreachable = |error: ureq::Error| Failure::Unreachable(error.to_string());
        let mut response = self.agent.run(request).map_err(unreachable)?;
        let (status, bytes) = (response.status(), response.body_mut().read_to_vec());
        let bytes = bytes.map_err(unreachable)?;
        let foreign = || format!("{server} answers `{status}`, and not as a warpcamp server does");
        match serde_json::from_slice::<Problem>(&bytes) {
            _ if status.is_success() => {
                serde_json::from_slice(&bytes).map_err(|_| Failure::Refused(foreign()))
            }
            Ok(Problem { error }) => Err(Failure::Refused(error)),
            // A reverse proxy, while the server behind it is down.
            Err(_) if status.is_server_error() => Err(Failure::Unreachable(status.to_string())),
            Err(_) => Err(Failure::Refused(foreign())),
        }
    }
}

/// How every client of this program makes a secure connection.
pub fn tls() -> Result<TlsConfig> {
    #[allow(deprecated, reason = "the other provider takes minutes to build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider);
    Ok(tls.root_certs(roots()?).build())
}

/// Those of `SSL_CERT_FILE`, for a campus's own authority; else Mozilla's.
fn roots() -> Result<RootCerts> {
    let Some(path) = std::env::var_os("SSL_CERT_FILE").filter(|path| !path.is_empty()) else {
        return Ok(RootCerts::WebPki);
    };
    let pem = std::fs::read(&path).at("read SSL_CERT_FILE,", path.as_ref())?;
    let certificates = ureq::tls::parse_pem(&pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    Ok(RootCerts::new_with_certs(&certificates.collect::<Vec<_>>()))
}

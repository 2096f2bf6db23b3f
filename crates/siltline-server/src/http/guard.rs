//! The one way to a handler: who is calling, whether they may, and whether they meant to.

use super::call::{Call, Request};
use super::response::Response;
use super::routes;
use crate::accounts::{Access, SESSION_LIFE, secrets};
use crate::app::App;
use crate::pages;
use crate::problem::{ProblemKind, Result};

pub(super) fn respond(app: &App, request: &Request) -> Response {
    let mut call = Call { app, project: app.project(), request, user: None, session: None, arguments: Vec::new() };
    handle(&mut call).unwrap_or_else(|mut problem| {
        problem.message = call.project.redact(&problem.message);
        let path = request.head.uri.path();
        if problem.kind == ProblemKind::Internal {
            app.log(&format!("{} {path}: {problem}", request.head.method));
        }
        let is_for_programs = path.starts_with("/api/") || path == "/metrics";
        if is_for_programs { Response::problem(&problem) } else { pages::problem(&call, &problem) }
    })
}

fn handle(call: &mut Call<'_>) -> Result<Response> {
    identify(call)?;
    let head = &call.request.head;
    let method = if head.method == "HEAD" { "GET" } else { head.method.as_str() };
    let found = routes::find(method, head.uri.path());
    call.require(found.as_ref().map_or(Access::Read, |(route, _)| route.access))?;
    let (route, arguments) = found?;
    call.request.body.as_ref().map_err(Clone::clone)?;
    if method != "GET" {
        refuse_forgery(call, route.access)?;
    }
    call.arguments = arguments;
    (route.handler)(call)
}

fn identify(call: &mut Call<'_>) -> Result<()> {
    let accounts = &call.app.accounts;
    let bearer = call.request.header("authorization").and_then(|value| value.split_once(' '));
    if let Some((_, token)) = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
        call.user = accounts.user_of_token(token.trim())?;
        return Ok(());
    }
    let prefix = format!("{}=", cookie_name(call.app));
    let mut cookies = call.request.header("cookie").unwrap_or_default().split(';');
    if let Some(key) = cookies.find_map(|cookie| cookie.trim().strip_prefix(&prefix)) {
        call.user = accounts.user_of_session(key)?;
        call.session = call.user.as_ref().map(|_| key.to_owned());
    }
    Ok(())
}

/// A browser sends its cookie whichever site asks it to, so a change must also quote a value that
/// only our own pages hold. Before a sign-in there is none, and the browser's word has to do.
fn refuse_forgery(call: &Call<'_>, access: Access) -> Result<()> {
    let request = call.request;
    let is_genuine = match (call.csrf_token(), request.header("sec-fetch-site"), request.header("origin")) {
        (Some(expected), ..) if access != Access::Public => {
            let quoted = request.header("x-csrf-token").map(str::to_owned).or_else(|| request.field("csrf"));
            quoted.is_some_and(|quoted| secrets::same_secret(&quoted, &expected))
        }
        _ if access != Access::Public => true,
        (_, Some(site), _) => matches!(site, "same-origin" | "none"),
        (_, None, Some(origin)) => {
            origin.split_once("://").is_some_and(|(_, host)| Some(host) == request.header("host"))
        }
        (_, None, None) => true,
    };
    if is_genuine {
        return Ok(());
    }
    Err(ProblemKind::Forbidden.because("this request did not come from the server's own pages; reload and try again"))
}

impl Call<'_> {
    pub fn csrf_token(&self) -> Option<String> {
        self.session.as_ref().map(|key| secrets::digest(&format!("csrf {key}")))
    }
}

/// Browsers share cookies among the ports of a host, where other projects may be served.
fn cookie_name(app: &App) -> String {
    format!("silt_session_{}", app.options.listen.port())
}

/// The `Set-Cookie` value that starts a session, or without a key ends it.
pub(crate) fn session_cookie(call: &Call<'_>, key: Option<&str>) -> String {
    let is_https = call.app.tls.is_some() || call.request.header("x-forwarded-proto") == Some("https");
    let (seconds, secure) = (key.map_or(0, |_| SESSION_LIFE.num_seconds()), if is_https { "; Secure" } else { "" });
    let (name, key) = (cookie_name(call.app), key.unwrap_or_default());
    format!("{name}={key}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}")
}

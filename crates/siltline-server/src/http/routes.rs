//! Every route, with the access that it takes. The OpenAPI document is made from this table.

use percent_encoding::percent_decode_str;

use super::{Call, Response};
use crate::accounts::Access::{self, Administer, Manage, Public, Read};
use crate::api::{jobs, objects, openapi, plans, query, schemas, settings, sources, users};
use crate::problem::{ProblemKind, Result};
use crate::{metrics, pages};

pub(crate) type Handler = fn(&Call<'_>) -> Result<Response>;

pub(crate) struct Route {
    pub method: &'static str,
    pub path: &'static str,
    pub access: Access,
    pub handler: Handler,
    pub summary: &'static str,
    /// The name of the body's shape in `shapes.json`, or empty.
    pub takes: &'static str,
    /// The status of success, and the name of the answer's shape.
    pub gives: (u16, &'static str),
    /// What may follow the `?`.
    pub options: &'static [&'static str],
}

const fn route(method: &'static str, path: &'static str, access: Access, handler: Handler) -> Route {
    Route { method, path, access, handler, summary: "", takes: "", gives: (204, ""), options: &[] }
}

impl Route {
    const fn does(self, summary: &'static str) -> Self {
        Self { summary, ..self }
    }

    const fn takes(self, takes: &'static str) -> Self {
        Self { takes, ..self }
    }

    const fn gives(self, status: u16, shape: &'static str) -> Self {
        Self { gives: (status, shape), ..self }
    }

    const fn options(self, options: &'static [&'static str]) -> Self {
        Self { options, ..self }
    }

    fn arguments(&self, path: &str) -> Option<Vec<String>> {
        let (mut own, mut arguments) = (self.path.split('/'), Vec::new());
        for segment in path.split('/') {
            match own.next()? {
                pattern if pattern.starts_with('{') && !segment.is_empty() => {
                    arguments.push(percent_decode_str(segment).decode_utf8_lossy().into_owned());
                }
                literal if literal == segment => {}
                _ => return None,
            }
        }
        own.next().is_none().then_some(arguments)
    }
}

const OBJECT: &str = "/api/v1/schemas/{schema}/objects/{object}";

pub(crate) const ROUTES: &[Route] = &[
    route("GET", "/healthz", Public, |_| Ok(Response::of("text/plain", "ok\n"))),
    route("GET", "/metrics", Read, metrics::show),
    route("GET", "/assets/{file}", Public, pages::asset),
    route("GET", "/sign-in", Public, pages::sign_in::show),
    route("POST", "/sign-in", Public, pages::sign_in::submit),
    route("POST", "/sign-out", Read, pages::sign_in::sign_out),
    route("GET", "/", Read, pages::manager::show),
    route("GET", "/schemas/{schema}", Read, pages::designer::show),
    route("GET", "/schemas/{schema}/new/{kind}", Manage, pages::object::new),
    route("GET", "/schemas/{schema}/objects/{object}", Read, pages::object::overview),
    route("GET", "/schemas/{schema}/objects/{object}/definition", Read, pages::object::definition),
    route("GET", "/scheduler", Read, pages::scheduler::show),
    route("GET", "/jobs", Read, pages::jobs::show),
    route("GET", "/jobs/{id}", Read, pages::job::show),
    route("GET", "/query", Read, pages::query::show),
    route("POST", "/query", Read, pages::query::run),
    route("GET", "/settings", Read, pages::settings::show),
    route("GET", "/api/v1/openapi.json", Read, openapi::document).does("This document").gives(200, "Any"),
    route("GET", "/api/v1/jobs", Read, jobs::list)
        .does("List jobs, newest first")
        .options(&["limit", "before"])
        .gives(200, "Jobs"),
    route("POST", "/api/v1/jobs", Manage, jobs::start).does("Queue a job").takes("NewJob").gives(202, "Report"),
    route("GET", "/api/v1/jobs/{id}", Read, jobs::get).does("A job's report so far").gives(200, "Report"),
    route("POST", "/api/v1/jobs/{id}/cancel", Manage, jobs::cancel).does("Stop a job").gives(202, "Report"),
    route("POST", "/api/v1/query", Read, query::run).does("Run read-only SQL").takes("Query").gives(200, "Rows"),
    route("GET", "/api/v1/schemas", Read, schemas::list).does("List schemas and objects").gives(200, "Schemas"),
    route("POST", "/api/v1/schemas", Manage, schemas::create).does("Add a schema").takes("Name").gives(201, "Schema"),
    route("GET", "/api/v1/schemas/{schema}", Read, schemas::get).does("A schema").gives(200, "Schema"),
    route("DELETE", "/api/v1/schemas/{schema}", Manage, schemas::delete).does("Remove an empty schema"),
    route("POST", "/api/v1/schemas/{schema}/objects", Manage, objects::create)
        .does("Define a table, view or alias")
        .options(&["force"])
        .takes("NewObject")
        .gives(201, "Object"),
    route("GET", OBJECT, Read, objects::get).does("An object's definition, state and columns").gives(200, "Object"),
    route("PATCH", OBJECT, Manage, objects::change)
        .does("Change an object's definition")
        .options(&["force"])
        .takes("Patch")
        .gives(200, "Object"),
    route("DELETE", OBJECT, Manage, objects::delete).does("Remove an object's definition; its files stay"),
    route("GET", "/api/v1/schemas/{schema}/objects/{object}/preview", Read, query::preview)
        .does("An object's first rows")
        .gives(200, "Rows"),
    route("GET", "/api/v1/plans", Read, plans::list).does("List plans").gives(200, "Plans"),
    route("POST", "/api/v1/plans", Manage, plans::create).does("Add a plan").takes("NewPlan").gives(201, "Plan"),
    route("GET", "/api/v1/plans/{plan}", Read, plans::get).does("A plan").gives(200, "Plan"),
    route("PATCH", "/api/v1/plans/{plan}", Manage, plans::change)
        .does("Change, pause or resume a plan")
        .takes("Patch")
        .gives(200, "Plan"),
    route("DELETE", "/api/v1/plans/{plan}", Manage, plans::delete).does("Remove a plan"),
    route("POST", "/api/v1/plans/{plan}/run", Manage, plans::run).does("Run a plan now").gives(202, "Report"),
    route("GET", "/api/v1/sources", Read, sources::list).does("List sources, without secrets").gives(200, "Sources"),
    route("POST", "/api/v1/sources", Administer, sources::create)
        .does("Add a source")
        .takes("NewSource")
        .gives(201, "Source"),
    route("PATCH", "/api/v1/sources/{source}", Administer, sources::change)
        .does("Change a source")
        .takes("Patch")
        .gives(200, "Source"),
    route("DELETE", "/api/v1/sources/{source}", Administer, sources::delete).does("Remove a source"),
    route("POST", "/api/v1/sources/{source}/test", Manage, sources::test).does("Try to connect").gives(200, "Test"),
    route("GET", "/api/v1/settings", Read, settings::get).does("The settings in force").gives(200, "Settings"),
    route("PATCH", "/api/v1/settings", Administer, settings::change)
        .does("Change settings")
        .takes("Settings")
        .gives(200, "Settings"),
    route("GET", "/api/v1/users", Administer, users::list).does("List users").gives(200, "Users"),
    route("POST", "/api/v1/users", Administer, users::create).does("Add a user").takes("NewUser").gives(201, "User"),
    route("PATCH", "/api/v1/users/{user}", Administer, users::change)
        .does("Change a user's role or password")
        .takes("UserChange")
        .gives(200, "User"),
    route("DELETE", "/api/v1/users/{user}", Administer, users::delete).does("Remove a user"),
    route("GET", "/api/v1/me", Read, users::me).does("The caller").gives(200, "User"),
    route("POST", "/api/v1/me/password", Read, users::change_own_password)
        .does("Change the caller's password")
        .takes("PasswordChange"),
    route("GET", "/api/v1/tokens", Read, users::tokens)
        .does("List the caller's tokens; for an administrator, all")
        .gives(200, "Tokens"),
    route("POST", "/api/v1/tokens", Read, users::create_token)
        .does("Make a token for the caller")
        .takes("NewToken")
        .gives(201, "Token"),
    route("DELETE", "/api/v1/tokens/{id}", Read, users::revoke_token).does("Revoke a token that the caller can list"),
];

/// The method and path of every route, pages included.
pub fn route_list() -> Vec<(&'static str, &'static str)> {
    ROUTES.iter().map(|route| (route.method, route.path)).collect()
}

pub(super) fn find(method: &str, path: &str) -> Result<(&'static Route, Vec<String>)> {
    let at_path: Vec<_> = ROUTES.iter().filter_map(|route| Some((route, route.arguments(path)?))).collect();
    let methods: Vec<&str> = at_path.iter().map(|(route, _)| route.method).collect();
    at_path.into_iter().find(|(route, _)| route.method == method).ok_or_else(|| match methods.as_slice() {
        [] => ProblemKind::NotFound.because("there is nothing at this address"),
        _ => ProblemKind::WrongMethod.because(format!("this address takes {}", methods.join(", "))),
    })
}

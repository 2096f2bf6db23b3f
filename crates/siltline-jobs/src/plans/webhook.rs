//! A plan's `on_failure`.

use std::time::Duration;

use reqwest::blocking::Client;
use reqwest::redirect::Policy;
use siltline_project::Plan;

use crate::Report;

const ATTEMPTS: u32 = 3;
const TIMEOUT: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(500);

/// Posts the report as JSON. The error is a warning for the user; it never holds the address, which
/// is often a secret.
pub(super) fn call(plan: &Plan, report: &Report) -> Result<(), String> {
    let failed = |why: &dyn std::fmt::Display| format!("`on_failure` of the plan `{}` was not told: {why}", plan.name);
    let Some(address) = &plan.on_failure else { return Ok(()) };
    let address = address.as_ref().map_err(|error| failed(error))?;
    let client = Client::builder().timeout(TIMEOUT).redirect(Policy::none()).build().map_err(|error| failed(&error))?;
    let mut attempt = 1;
    loop {
        let (why, may_pass) = match client.post(address.expose()).json(report).send() {
            Ok(answer) if answer.status().is_success() => return Ok(()),
            Ok(answer) => (format!("it answered {}", answer.status()), answer.status().is_server_error()),
            Err(error) if error.is_builder() => ("its address is not an http or https URL".to_owned(), false),
            Err(error) if error.is_connect() => ("it cannot be reached".to_owned(), true),
            // It may have got the report, and must not get it twice.
            Err(error) => (error.without_url().to_string(), false),
        };
        if !may_pass || attempt == ATTEMPTS {
            return Err(failed(&why));
        }
        std::thread::sleep(PAUSE * attempt);
        attempt += 1;
    }
}

//! The Siltline server: scheduler, API, web pages, SQL access.

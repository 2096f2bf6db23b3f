//! Runs declared joins on join DDM: a child row's link says where its parent is, so that no key is
//! read, hashed or compared.

mod operator;
mod rewrite;

pub(crate) use operator::FollowLinks;
pub(crate) use rewrite::use_links;

/// How the names of the two columns that such a join is on begin.
const LINK: &str = "__join DDM link ";
const ORDINAL: &str = "__row ordinal ";

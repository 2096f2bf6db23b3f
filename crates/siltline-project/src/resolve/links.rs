//! What objects say about each other: aliases, joins and exclusion sets.

use super::objects::not_stored;
use crate::{ColumnPair, Exclusion, Join, Object, ObjectKind, Problem, Project, same_name};

pub(super) fn resolve(project: &mut Project, problems: &mut Vec<Problem>) {
    let mut schemas = project.schemas.clone();
    for object in schemas.iter_mut().flat_map(|schema| &mut schema.objects) {
        let mut report = |object: &Object, setting: &[&str], message: String| {
            problems.extend(project.error_at(object, setting, message).problems);
        };
        if object.is_alias() {
            match stored_object(project, object) {
                Some(stored) => {
                    (object.kind, object.key) = (ObjectKind::Alias { of: stored.name.clone() }, stored.key.clone())
                }
                None => report(object, &["of"], "this alias leads to no table or view".to_owned()),
            }
        }
        for index in 0..object.joins.len() {
            match pairs_in_key_order(project, object, &object.joins[index]) {
                Ok(pairs) => object.joins[index].on = pairs,
                Err(message) => report(object, &["joins", &index.to_string()], message),
            }
        }
        for (index, exclusion) in object.purge.iter().flat_map(|purge| &purge.exclusions).enumerate() {
            if let Some(message) = exclusion_objection(project, object, exclusion) {
                report(object, &["purge", "exclusion", &index.to_string()], message);
            }
        }
    }
    project.schemas = schemas;
}

/// The end of a chain of aliases, unless it runs in a circle.
fn stored_object<'a>(project: &'a Project, object: &'a Object) -> Option<&'a Object> {
    let chain = std::iter::successors(Some(object), |object| Some(project.resolve_alias(object)));
    chain.take(project.objects().count() + 1).find(|object| !object.is_alias())
}

fn pairs_in_key_order(project: &Project, child: &Object, join: &Join) -> Result<Vec<ColumnPair>, String> {
    let Some(parent) = project.get(&join.parent).and_then(|parent| stored_object(project, parent)) else {
        return Ok(join.on.clone());
    };
    if !parent.has_key() {
        return Err(format!("a join goes to its parent's key, and {} has no `key`", parent.name));
    }
    let excluded = join.on.iter().find(|pair| child.excludes(&pair.own) && child.formula(&pair.own).is_none());
    if let Some(message) = excluded.and_then(|pair| not_stored(child, &pair.own)) {
        return Err(message);
    }
    let pair_for = |column: &String| join.on.iter().find(|pair| same_name(&pair.other, column)).cloned();
    let pairs: Option<Vec<_>> = parent.key.iter().map(pair_for).collect();
    pairs.filter(|pairs| pairs.len() == join.on.len()).ok_or_else(|| {
        let example: Vec<_> = parent.key.iter().map(|column| format!("own_column = \"{column}\"")).collect();
        format!("`on` must name exactly the key of {}, as in {{ {} }}", parent.name, example.join(", "))
    })
}

fn exclusion_objection(project: &Project, target: &Object, exclusion: &Exclusion) -> Option<String> {
    let set = project.get(&exclusion.set)?;
    if let ObjectKind::Alias { of } = &set.kind {
        return Some(format!("{} is an alias, and an exclusion set must be a table or view; name {of}", set.name));
    }
    if set.name == target.name {
        return Some(format!("{} cannot be its own exclusion set; use `retain`, or a view of it", set.name));
    }
    if exclusion.on.is_empty() {
        return Some("`on` is empty; map columns of this object to columns of the set".to_owned());
    }
    exclusion.on.iter().find_map(|pair| not_stored(target, &pair.own).or_else(|| not_stored(set, &pair.other)))
}

//! The lines of a Delta commit, as the protocol spells them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub(crate) type Properties = BTreeMap<String, Option<String>>;

/// One line. Exactly one field is set; actions that say nothing about the rows are passed over.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Action {
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub commit_info: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol: Option<Protocol>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meta_data: Option<Metadata>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub domain_metadata: Option<Domain>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub txn: Option<ApplicationVersion>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub add: Option<Add>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remove: Option<Remove>,
}

pub(crate) fn to_lines(actions: &[Action]) -> serde_json::Result<Vec<u8>> {
    let mut lines = Vec::new();
    for action in actions {
        serde_json::to_writer(&mut lines, action)?;
        lines.push(b'\n');
    }
    Ok(lines)
}

pub(crate) fn from_lines(lines: &[u8]) -> serde_json::Result<Vec<Action>> {
    serde_json::Deserializer::from_slice(lines).into_iter().collect()
}

pub(crate) const DELETION_VECTORS: &str = "deletionVectors";
const TIMESTAMP_NTZ: &str = "timestampNtz";
const DOMAIN_METADATA: &str = "domainMetadata";
const READER_FEATURES: [&str; 3] = [DELETION_VECTORS, TIMESTAMP_NTZ, "vacuumProtocolCheck"];
/// Other engines declare the last two on every table they touch.
const WRITER_FEATURES: [&str; 3] = [DOMAIN_METADATA, "appendOnly", "invariants"];

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Protocol {
    min_reader_version: u32,
    min_writer_version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    reader_features: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    writer_features: Option<Vec<String>>,
}

impl Protocol {
    /// Asks no more of readers than the table needs.
    pub(crate) fn new(deletion_vectors: bool, zoneless_timestamps: bool) -> Self {
        let wanted = [(deletion_vectors, DELETION_VECTORS), (zoneless_timestamps, TIMESTAMP_NTZ)];
        let reader: Vec<String> = wanted.iter().filter(|(used, _)| *used).map(|(_, name)| (*name).into()).collect();
        let writer = reader.iter().cloned().chain([DOMAIN_METADATA.into()]).collect();
        Self {
            min_reader_version: if reader.is_empty() { 1 } else { 3 },
            min_writer_version: 7,
            reader_features: (!reader.is_empty()).then_some(reader),
            writer_features: Some(writer),
        }
    }

    pub(crate) fn declares(&self, feature: &str) -> bool {
        self.reader_features.iter().flatten().any(|name| name == feature)
    }

    pub(crate) fn unsupported_for_reading(&self) -> Option<String> {
        if !matches!(self.min_reader_version, 1 | 3) {
            return Some(format!("Delta reader version {}", self.min_reader_version));
        }
        unknown_feature(&self.reader_features, &[])
    }

    pub(crate) fn unsupported_for_writing(&self) -> Option<String> {
        if !matches!(self.min_writer_version, 1 | 2 | 7) {
            return Some(format!("Delta writer version {}", self.min_writer_version));
        }
        unknown_feature(&self.writer_features, &WRITER_FEATURES)
    }
}

fn unknown_feature(declared: &Option<Vec<String>>, also_known: &[&str]) -> Option<String> {
    let is_known = |name: &&String| READER_FEATURES.iter().chain(also_known).any(|known| known == name);
    declared.iter().flatten().find(|name| !is_known(name)).map(|name| format!("the Delta feature {name}"))
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Metadata {
    pub id: String,
    pub name: Option<String>,
    pub description: Option<String>,
    pub format: Format,
    pub schema_string: String,
    pub partition_columns: Vec<String>,
    pub configuration: Properties,
    pub created_time: Option<i64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Format {
    provider: String,
    options: Properties,
}

impl Default for Format {
    fn default() -> Self {
        Self { provider: "parquet".into(), options: Properties::new() }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Domain {
    pub domain: String,
    pub configuration: String,
    pub removed: bool,
}

/// Another engine's progress marker, which our checkpoints must carry along.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ApplicationVersion {
    pub app_id: String,
    version: i64,
    last_updated: Option<i64>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Add {
    /// Percent-encoded.
    pub path: String,
    #[serde(default)]
    pub partition_values: Properties,
    pub size: u64,
    pub modification_time: i64,
    pub data_change: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stats: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tags: Option<Properties>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<DeletionVector>,
}

/// Carries no statistics, so that an erase's own commit holds no erased value.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Remove {
    pub path: String,
    pub deletion_timestamp: Option<i64>,
    pub data_change: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<DeletionVector>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct DeletionVector {
    pub storage_type: String,
    pub path_or_inline_dv: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u32>,
    pub size_in_bytes: u32,
    pub cardinality: u64,
}

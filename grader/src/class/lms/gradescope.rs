//! Gradescope: the metadata in "Export Submissions". It has no sheet to fill in.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_saphyr::NonFiniteFloatPolicy;

/// The file that an export is recognised by.
pub const METADATA: &str = "submission_metadata.yml";

/// One of the people behind a Gradescope submission.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Submitter {
    /// Their name.
    #[serde(rename = ":name")]
    pub name: Option<String>,
    /// Their student number.
    #[serde(rename = ":sid")]
    pub number: Option<String>,
    /// Their address.
    #[serde(rename = ":email")]
    pub email: Option<String>,
}

/// What Gradescope's `submission_metadata.yml` says of one submission.
#[derive(Default, Deserialize)]
pub struct Entry {
    #[serde(rename = ":submitters", default)]
    pub submitters: Vec<Submitter>,
    #[serde(rename = ":created_at")]
    pub created_at: Option<String>,
}

/// The entries of every document in the file, by folder name.
pub fn entries(yaml: &str) -> Result<BTreeMap<String, Entry>, serde_saphyr::Error> {
    // The file holds every past result, so a large class outgrows the default budget. Its size is
    // limited when it is read, and aliases have limits of their own.
    let options = serde_saphyr::options! { budget: None, with_snippet: false, non_finite_float_policy: NonFiniteFloatPolicy::AsString };
    // Ruby may write an accented name in base64, under its own spelling of the tag.
    let yaml = yaml.replace(":name: !binary ", ":name: !!binary ");
    let documents: Vec<BTreeMap<_, _>> = serde_saphyr::from_multiple_with_options(&yaml, options)?;
    Ok(documents.into_iter().flatten().collect())
}

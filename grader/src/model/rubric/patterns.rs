//! Patterns for the host functions that a rubric forbids.

use super::error::Mistake;
use super::schema::Text;

/// The name of a function of CUDA or of an NVIDIA library, or the start of some and then `*`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallPattern(String);

impl CallPattern {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(super) fn resolve(written: &Text) -> Result<Self, Mistake> {
        let text = written.get_ref();
        let stem = text.strip_suffix('*').unwrap_or(text);
        let is_nvidia = stem.starts_with("cu") || stem.starts_with("nv");
        if !is_nvidia || !stem.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(Mistake::at(
                written,
                format!(
                    "`{text}` names no function of CUDA or its libraries. Write a name such as \"cudaMemcpy\", or the start of some, such as \"cublas*\"."
                ),
            ));
        }
        Ok(Self(text.clone()))
    }

    /// Whether it covers the function of this name, which a header may have given a `_v2`.
    pub fn matches(&self, name: &str) -> bool {
        match self.0.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => name == self.0 || name.strip_suffix("_v2") == Some(&self.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_matches_whole_unless_it_ends_in_a_star() {
        for (pattern, name, expected) in [
            ("cublas*", "cublasLtMatmul", true),
            ("cublasCreate", "cublasCreate_v2", true),
            ("cudaMemcpy", "cudaMemcpyAsync", false),
            ("cublas*", "cudaMalloc", false),
        ] {
            assert_eq!(
                CallPattern(pattern.into()).matches(name),
                expected,
                "{pattern}"
            );
        }
    }
}

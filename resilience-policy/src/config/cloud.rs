//! The keys that say where in a cloud a model runs. They become part of a host's name or a path, so each has a form.

use super::model::normal_provider;
use crate::ModelSpec;

const LONGEST: usize = 100;

impl ModelSpec {
    /// Whether the text has the form of a region of AWS, such as `us-east-1` or `us-gov-west-1`.
    #[must_use]
    pub fn is_aws_region(text: &str) -> bool {
        let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase());
        text.rsplit_once('-').is_some_and(|(words, number)| {
            matches!(words.find('-'), Some(2..=4))
                && words.split('-').all(is_word)
                && matches!(number.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'9', b'0'..=b'9'])
        })
    }

    /// The value of `region`, `project` or `location` as it is sent. `source` is the key or variable that held it.
    ///
    /// # Errors
    /// A message with an example. It does not repeat the value, which may be a key in the wrong place.
    pub fn cloud_setting(key: &str, source: &str, value: &str) -> Result<String, String> {
        let value = value.trim().to_ascii_lowercase();
        let is_name = |marks: &str| {
            let is_plain = |c: char| c.is_ascii_alphanumeric();
            value.starts_with(is_plain)
                && value.ends_with(is_plain)
                && value.chars().all(|c| is_plain(c) || marks.contains(c))
        };
        let (fits, what) = match key {
            "region" => (Self::is_aws_region(&value), "a region of AWS, such as \"us-east-1\""),
            // Old projects have their organisation's domain in front.
            "project" => (is_name("-_.:"), "the id or number of a Google Cloud project, such as \"my-project\""),
            _ => (is_name("-"), "a location of Google Cloud, such as \"global\" or \"europe-west4\""),
        };
        if fits && value.len() <= LONGEST { Ok(value) } else { Err(format!("`{source}` must be {what}")) }
    }

    /// The mistakes in these keys, each with its key.
    pub(super) fn cloud_mistakes(&self) -> impl Iterator<Item = (&'static str, String)> {
        let provider = normal_provider(&self.provider);
        let keys = [
            ("region", &self.region, "bedrock"),
            ("project", &self.project, "vertex"),
            ("location", &self.location, "vertex"),
        ];
        keys.into_iter().filter_map(move |(key, value, owner)| {
            let value = value.as_deref()?;
            let message = match (key, provider.as_str()) {
                _ if provider == owner => Self::cloud_setting(key, key, value).err()?,
                ("region", "vertex") => "Vertex AI calls it `location`: rename `region`".to_owned(),
                ("location", "bedrock") => "Bedrock calls it `region`: rename `location`".to_owned(),
                _ => format!("`{key}` is a key of the provider `{owner}` only: remove it"),
            };
            Some((key, message))
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::Config;

    fn mistakes(provider: &str, line: &str) -> String {
        let text = format!("[models.m]\nprovider = '{provider}'\nname = 'm'\n{line}");
        Config::parse(&text, "f").err().unwrap_or_default().join("; ")
    }

    #[test]
    fn a_place_has_its_form_and_its_provider() {
        for (provider, line, said) in [
            ("bedrock", "region = ' US-Gov-West-1 '", ""),
            ("vertex", "project = 'example.com:shop'\nlocation = 'global'", ""),
            ("bedrock", "region = 'us-east-1.example.com/'", "a region of AWS"),
            ("bedrock", "region = 's3-us-west-2'", "a region of AWS"),
            ("bedrock", "region = 'us-east-1a'", "a region of AWS"),
            ("vertex", "location = 'example.com#'", "a location of Google Cloud"),
            ("vertex", "project = '..'", "Google Cloud project"),
            ("vertex", "project = 'a/b'", "Google Cloud project"),
            ("vertex", "region = 'us-central1'", "rename `region`"),
            ("openai", "project = 'shop'", "`vertex` only"),
        ] {
            let found = mistakes(provider, line);
            assert!(found.contains(said) && found.is_empty() == said.is_empty(), "{line}: {found}");
        }
    }
}

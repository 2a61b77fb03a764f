//! A team's `[rules]`, and how those from several places merge.

use std::collections::BTreeMap;
use std::time::Duration;

use super::model::normal_provider;
use crate::Date;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rules {
    pub max_deadline: Option<Duration>,
    pub max_attempts: Option<u32>,
    pub require_fallback: bool,
    pub require_degrade: bool,
    /// `None` if nobody wrote it. The rule is then on.
    pub require_idempotency_key: Option<bool>,
    pub require_approval: bool,
    pub distinct_providers: bool,
    pub allowed_providers: Option<Vec<String>>,
    /// A date as it was written, which [`Config::check`](crate::Config::check) has read.
    pub forbid_retired_by: Option<String>,
    pub forbid_adaptation: bool,
    /// Where each rule was written, by the rule's name.
    pub origins: BTreeMap<&'static str, String>,
}

impl Rules {
    pub(crate) const NAMES: [&str; 10] = [
        "max_deadline",
        "max_attempts",
        "require_fallback",
        "require_degrade",
        "require_idempotency_key",
        "require_approval",
        "distinct_providers",
        "allowed_providers",
        "forbid_retired_by",
        "forbid_adaptation",
    ];

    /// The day of `forbid_retired_by`.
    pub(crate) fn retired_by(&self) -> Option<Date> {
        self.forbid_retired_by.as_deref().and_then(Date::parse)
    }

    /// What is wrong with `forbid_retired_by`, if anything.
    pub(crate) fn bad_date(&self) -> Option<String> {
        crate::catalogue::date::read("forbid_retired_by", self.forbid_retired_by.as_deref()?).err()
    }

    /// These rules, each marked as written in `place`.
    #[must_use]
    pub fn written_in(mut self, place: &str) -> Self {
        self.origins = self.stricter_than(&Self::default()).map(|rule| (rule, place.to_owned())).collect();
        self
    }

    /// Makes each rule the stricter of the two.
    pub fn tighten(&mut self, more: &Self) {
        for rule in more.stricter_than(self) {
            let Some(place) = more.origins.get(rule) else { continue };
            let places = match self.origins.get(rule) {
                // Two lists both take part in the result.
                Some(earlier) if rule == "allowed_providers" && earlier != place => format!("{earlier} and {place}"),
                _ => place.clone(),
            };
            self.origins.insert(rule, places);
        }
        self.max_deadline = self.max_deadline.into_iter().chain(more.max_deadline).min();
        self.max_attempts = self.max_attempts.into_iter().chain(more.max_attempts).min();
        self.require_fallback |= more.require_fallback;
        self.require_degrade |= more.require_degrade;
        self.require_idempotency_key = self.require_idempotency_key.max(more.require_idempotency_key);
        self.require_approval |= more.require_approval;
        self.distinct_providers |= more.distinct_providers;
        self.forbid_adaptation |= more.forbid_adaptation;
        // A date that cannot be read is kept, so that the check finds it.
        if more.bad_date().is_some() || (more.retired_by() > self.retired_by() && self.bad_date().is_none()) {
            self.forbid_retired_by.clone_from(&more.forbid_retired_by);
        }
        if let Some(allowed) = &more.allowed_providers {
            let allowed: Vec<String> = allowed.iter().map(|provider| normal_provider(provider)).collect();
            self.allowed_providers.get_or_insert_with(|| allowed.clone()).retain(|provider| allowed.contains(provider));
        }
    }

    /// The names of the rules in which these forbid something that `other` does not.
    fn stricter_than(&self, other: &Self) -> impl Iterator<Item = &'static str> + use<> {
        fn lower<T: Ord>(own: Option<T>, other: Option<T>) -> bool {
            own.is_some_and(|own| other.is_none_or(|other| own < other))
        }
        let fewer_providers = self.allowed_providers.as_ref().is_some_and(|own| {
            other.allowed_providers.as_ref().is_none_or(|others| others.iter().any(|provider| !own.contains(provider)))
        });
        let is_stricter = [
            lower(self.max_deadline, other.max_deadline),
            lower(self.max_attempts, other.max_attempts),
            self.require_fallback && !other.require_fallback,
            self.require_degrade && !other.require_degrade,
            self.require_idempotency_key == Some(true) && other.require_idempotency_key != Some(true),
            self.require_approval && !other.require_approval,
            self.distinct_providers && !other.distinct_providers,
            fewer_providers,
            self.retired_by() > other.retired_by(),
            self.forbid_adaptation && !other.forbid_adaptation,
        ];
        Self::NAMES.into_iter().zip(is_stricter).filter_map(|(rule, is_stricter)| is_stricter.then_some(rule))
    }
}

//! `[pools.NAME]`: several deployments that stand for one model.

use super::check::Fault;
use crate::Config;
use crate::text::shown;

const MOST_MEMBERS: usize = 64;
const MOST_WEIGHT: u32 = 1_000_000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PoolSpec {
    /// Each member's alias or `"provider/name"`, with its weight.
    pub members: Vec<(String, u32)>,
}

impl Config {
    /// The models that a name stands for: a pool's members, or else itself.
    pub fn members_of<'a>(&'a self, label: &'a String) -> impl Iterator<Item = &'a String> {
        let pool = self.pools.get(label);
        pool.into_iter().flat_map(|pool| &pool.members).map(|(member, _)| member).chain(pool.is_none().then_some(label))
    }

    pub(super) fn pool_faults(&self) -> Vec<Fault> {
        let mut faults = Vec::new();
        for (name, pool) in &self.pools {
            let mut report = |item, message| {
                faults.push(Fault { path: vec!["pools".to_owned(), name.clone(), "models".to_owned()], item, message });
            };
            if self.models.contains_key(name) || name.contains('/') || name.trim().is_empty() {
                report(None, format!("`{}` could be taken for a model: give the pool another name", shown(name)));
            }
            match pool.members.len() {
                0 => report(
                    None,
                    "the pool is empty: name its members, as in `models = [\"east\", \"west\"]`".to_owned(),
                ),
                1..=MOST_MEMBERS => (0..pool.members.len()).for_each(|item| {
                    self.bad_member(name, pool, item).into_iter().for_each(|message| report(Some(item), message));
                }),
                count => report(None, format!("the pool has {count} members, but takes at most {MOST_MEMBERS}")),
            }
        }
        faults
    }

    fn bad_member(&self, name: &str, pool: &PoolSpec, item: usize) -> Option<String> {
        let (label, weight) = &pool.members[item];
        let member = shown(label);
        if self.pools.contains_key(label) && !self.models.contains_key(label) {
            return Some(match label == name {
                true => format!("the pool names itself: remove `{member}` from `models`"),
                false => format!("`{member}` is a pool, and pools do not nest: list its members here"),
            });
        }
        if pool.members[..item].iter().any(|(earlier, _)| earlier == label) {
            return Some(format!("`{member}` stands twice: give it a weight, as in `models = {{ {member} = 2 }}`"));
        }
        if !(1..=MOST_WEIGHT).contains(weight) {
            return Some(format!("the weight of `{member}` is {weight}, but must be from 1 to {MOST_WEIGHT}"));
        }
        self.model(label).err()
    }
}

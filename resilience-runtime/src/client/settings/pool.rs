use resilience_policy::PoolSpec;

use crate::ClientBuilder;

impl ClientBuilder {
    /// Adds or replaces a pool, whose name then stands wherever a model's does: `[pools.NAME]`.
    ///
    /// Each member is an alias or `"provider/name"`, with its weight.
    pub fn pool(
        mut self,
        name: impl Into<String>,
        members: impl IntoIterator<Item = (impl Into<String>, u32)>,
    ) -> Self {
        let members = members.into_iter().map(|(model, weight)| (model.into(), weight)).collect();
        self.config.pools.insert(name.into(), PoolSpec { members });
        self
    }
}

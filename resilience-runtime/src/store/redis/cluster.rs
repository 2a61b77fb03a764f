//! Slots, and what a node says of its cluster.

use std::ops::RangeInclusive;

use redis::Value;

use super::endpoint::Address;

pub(super) const SLOTS: usize = 16384;

/// The CRC-16 of the key, or of the tag in its first braces.
pub(super) fn slot(key: &str) -> usize {
    let tag = key.split_once('{').and_then(|(_, rest)| rest.split_once('}')).map(|(tag, _)| tag);
    let shift = |crc: u16, _| if crc & 0x8000 == 0 { crc << 1 } else { (crc << 1) ^ 0x1021 };
    let bytes = tag.filter(|tag| !tag.is_empty()).unwrap_or(key).bytes();
    usize::from(bytes.fold(0, |crc, byte| (0..8).fold(crc ^ (u16::from(byte) << 8), shift))) % SLOTS
}

pub(super) struct SlotRange {
    pub(super) slots: RangeInclusive<usize>,
    pub(super) primary: Address,
    pub(super) replicas: Vec<Address>,
}

/// Reads the reply that `server` gave to `CLUSTER SLOTS`.
pub(super) fn slot_ranges(reply: &[Value], server: &Address) -> Vec<SlotRange> {
    let address = |node: &Value| {
        let [host, Value::Int(port), ..] = node.as_sequence()? else { return None };
        let host: Option<String> = redis::from_redis_value_ref(host).ok()?;
        Some(server.resolve(&host.unwrap_or_default(), u16::try_from(*port).ok()?))
    };
    let range = |range: &Value| {
        let [Value::Int(first), Value::Int(last), primary, replicas @ ..] = range.as_sequence()? else { return None };
        let slots = usize::try_from(*first).ok()?..=usize::try_from(*last).ok()?;
        Some(SlotRange { slots, primary: address(primary)?, replicas: replicas.iter().filter_map(address).collect() })
    };
    reply.iter().filter_map(range).collect()
}

/// The replicas of a primary, as those who would replace it see them, be they connected to it or not.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Standby {
    pub(super) known: usize,
    /// Not known to be down, so a failover could promote them.
    pub(super) promotable: usize,
}

/// The replicas of the node that gave this reply to `CLUSTER NODES`.
pub(super) fn standby(reply: &str) -> Standby {
    let nodes = || {
        reply.lines().filter_map(|line| {
            let mut fields = line.split(' ');
            Some((fields.next()?, fields.nth(1)?, fields.next()?))
        })
    };
    let own_id = nodes().find(|(_, flags, _)| has_flag(flags, &["myself"])).map(|(id, ..)| id);
    let replicas = || nodes().filter(|(.., primary)| Some(*primary) == own_id);
    // `fail?` is one node's suspicion, which a primary that is cut off has of all the others.
    let promotable = replicas().filter(|(_, flags, _)| !has_flag(flags, &["fail", "nofailover"])).count();
    Standby { known: replicas().count(), promotable }
}

pub(super) fn has_flag(flags: &str, any_of: &[&str]) -> bool {
    flags.split(',').any(|flag| any_of.contains(&flag))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_in_the_slot_of_its_tag() {
        assert_eq!((slot("123456789"), slot("app:{123456789}:journal:{x}")), (0x31C3, 0x31C3));
        assert_ne!(slot("{}123456789"), slot(""));
    }

    #[test]
    fn a_replica_is_promotable_until_the_cluster_agrees_that_it_has_failed() {
        let reply = "a :1@2 myself,master - 0\nb :3@4 slave,fail? a 0\nc :5@6 slave,fail a 0\nd :7@8 slave e 0\n";
        assert_eq!(standby(reply), Standby { known: 2, promotable: 1 });
    }
}

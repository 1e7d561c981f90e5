//! Makes the change that a launch's [`Tamper`] asks for.

use crate::context::Context;
use crate::event::{Observer, Payload};
use crate::tamper::Tamper;

pub(crate) struct Tampering(Option<Tamper>);

impl Observer for Tampering {
    type Output = ();

    fn new(context: &Context<'_>) -> Self {
        Self(context.launch.tamper)
    }

    #[inline(always)]
    fn alter(&self, payload: &mut Payload<'_>) {
        match (self.0, payload) {
            (Some(Tamper::ZeroRemote), Payload::RemoteBytes(bytes)) => bytes.fill(0),
            (Some(Tamper::ZeroRemote), Payload::RemoteUpdate { old, new }) => **new = *old,
            (
                Some(Tamper::SpoilMulticast { min_blocks, rank }),
                Payload::Load {
                    receivers,
                    block,
                    bytes,
                },
            ) if *receivers >= min_blocks && rank.is_none_or(|rank| rank as usize == *block) => {
                spoil(bytes);
            }
            _ => {}
        }
    }
}

/// Changes every byte, and so every element of any type.
fn spoil(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte ^= 0x41);
}

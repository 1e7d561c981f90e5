//! Tensor maps: answering the calls that make them, and keeping their arguments to show.

use warpgrade_reference::swizzle::Swizzle;
use warpgrade_reference::tensor_map::{DataType, EncodeCall, MAX_RANK, TensorMap};
use warpgrade_reference::workload::Workload;

use super::calls::{MAX_STEPS, Runtime};
use super::errors::{Code, Refusal};
use super::places::Places;
use super::wire::{Answer, Call, Trace};
use crate::model::plan;
use crate::model::report::{EncodedMap, Target};

/// The arguments of this many calls are kept. A launcher that makes more repeats itself.
const MAX_KEPT: usize = 64;

/// The codes that came with Blackwell, whose rules we lack.
const BLACKWELL_TYPES: [u64; 3] = [13, 14, 15];
const BLACKWELL_SWIZZLES: [u64; 3] = [4, 5, 6];

/// One call that made a map. Its index among these is the map's in the plan.
pub struct MapCall {
    arguments: EncodeCall,
    refusal: Option<String>,
    pub trace: Trace,
}

impl Runtime<'_> {
    pub(super) fn encode_map(&mut self, call: &Call) -> Result<Answer, Refusal> {
        if !self.gpu.has_clusters() {
            let reason = format!("the {} has no TMA, which came with Hopper", self.gpu.name);
            return Code::NotSupported.because(reason);
        }
        let arguments = encode_call(call);
        let is_blackwells = BLACKWELL_TYPES.contains(&arguments.data_type)
            || BLACKWELL_SWIZZLES.contains(&arguments.swizzle);
        if is_blackwells && self.gpu.compute_capability >= (10, 0) {
            let what = "a tensor map with a packed type or a swizzle of wider atoms";
            return Err(Refusal::Unmodelled(what.into()));
        }
        let map = arguments.encode().map_err(|rule| rule.to_string());
        Ok(self.add_map(call, arguments, map))
    }

    /// `cuTensorMapReplaceAddress`.
    pub(super) fn move_map(&mut self, call: &Call, address: u64) -> Answer {
        let index = plan::tokens(&call.blob).next().map(|(_, index)| index);
        let known = index.and_then(|index| self.plan.maps.get(index)?.clone());
        let map = known
            .ok_or_else(|| "tensorMap is not a map that cuTensorMapEncodeTiled accepted".into())
            .and_then(|mut map| {
                map.set_address(address).map_err(|rule| rule.to_string())?;
                Ok(map)
            });
        let first = index.and_then(|index| self.map_calls.get(index));
        let arguments = EncodeCall {
            global_address: address,
            ..first.map(|it| it.arguments.clone()).unwrap_or_default()
        };
        self.add_map(call, arguments, map)
    }

    /// A refused map gets a token too, so that its use is seen even if the return code is not.
    fn add_map(
        &mut self,
        call: &Call,
        arguments: EncodeCall,
        map: Result<TensorMap, String>,
    ) -> Answer {
        let index = self.plan.maps.len();
        let answer = match &map {
            Ok(_) => Answer::default(),
            Err(reason) => self.refuse(call, Code::InvalidValue, reason),
        };
        if index < MAX_KEPT {
            self.map_calls.push(MapCall {
                arguments,
                refusal: map.as_ref().err().cloned(),
                trace: call.trace.clone(),
            });
        }
        if index >= MAX_STEPS {
            self.overflow(call);
        } else {
            self.refused_maps
                .extend(self.last_refusal.clone().map(|remark| (index, remark)));
            self.plan.maps.push(map.ok());
        }
        Answer {
            blob: plan::token(index).into(),
            ..answer
        }
    }

    /// The distinct maps that reach the device or were refused.
    pub(super) fn encoded_maps(&self, places: &Places) -> Vec<EncodedMap> {
        let (used, mut maps) = (self.plan.used_maps(), Vec::new());
        for (index, call) in self.map_calls.iter().enumerate() {
            if (used.contains(&index) || call.refusal.is_some())
                && let Some(map) = self.workload.and_then(|it| call.encoded(it, places))
                && !maps.contains(&map)
            {
                maps.push(map);
            }
        }
        maps
    }
}

impl MapCall {
    /// `None` if the arguments describe no plain tensor.
    fn encoded(&self, workload: &Workload, places: &Places) -> Option<EncodedMap> {
        let call = &self.arguments;
        let rank = usize::try_from(call.rank).ok()?;
        if call.interleave != 0 || !(1..=MAX_RANK).contains(&rank) {
            return None;
        }
        Some(EncodedMap {
            target: target(workload, call.global_address),
            element: *DataType::ALL.get(usize::try_from(call.data_type).ok()?)?,
            sizes: call.global_dim?[..rank].into(),
            strides: call.global_strides?[..rank - 1].into(),
            box_sizes: call.box_dim?[..rank].into(),
            element_strides: call.element_strides?[..rank].into(),
            swizzle: *Swizzle::ALL.get(usize::try_from(call.swizzle).ok()?)?,
            refusal: self.refusal.clone(),
            place: places.of(&self.trace),
        })
    }
}

fn target(workload: &Workload, address: u64) -> Target {
    let mut buffers = workload.buffers().iter().enumerate();
    match buffers.find(|&(index, _)| plan::slot(index).contains(&address)) {
        Some((index, buffer)) => Target::Buffer {
            name: buffer.name.clone(),
            offset: address
                .wrapping_sub(plan::buffer_address(index))
                .cast_signed(),
        },
        None if (plan::ARENA..plan::ARENA + plan::ARENA_BYTES).contains(&address) => {
            Target::Scratch
        }
        None => Target::Host,
    }
}

fn encode_call(call: &Call) -> EncodeCall {
    let [
        data_type,
        rank,
        global_address,
        interleave,
        swizzle,
        l2_promotion,
        oob_fill,
    ] = call.arguments();
    let array = |index: usize| {
        let [present, entries @ ..] = call.arguments_from::<6>(7 + 6 * index);
        (present != 0).then_some(entries)
    };
    let [global_dim, global_strides, box_dim, element_strides] = [0, 1, 2, 3].map(array);
    EncodeCall {
        data_type,
        rank,
        global_address,
        global_dim,
        global_strides,
        box_dim,
        element_strides,
        interleave,
        swizzle,
        l2_promotion,
        oob_fill,
    }
}

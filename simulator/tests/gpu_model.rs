//! A device takes its limits and its SM count from its GPU model.

mod support;

use support::DESTINATION;
use warpgrade_reference::gpu::GpuModel;
use warpgrade_simulator::{Contents, Device, Launch, LaunchError};

const COUNT_SMS: &str = ".entry count(.param .u64 out) {
    .reg .b32 n; .reg .b64 p;
    ld.param.u64 p, [out];
    mov.u32 n, %nsmid;
    st.global.u8 [p], n;
}";

#[test]
fn a_smaller_model_has_fewer_sms_and_refuses_more() {
    let program = support::load(COUNT_SMS);
    let run = |gpu: &GpuModel, dynamic_shared_bytes| {
        let mut device = Device::with_gpu(&program, gpu).unwrap();
        let memory = device.memory_mut();
        memory.map(DESTINATION, 1, Contents::Plain).unwrap();
        let parameters = DESTINATION.to_le_bytes();
        device.launch(&Launch {
            dynamic_shared_bytes,
            ..Launch::new("count", [1; 3], [1; 3], &parameters)
        })?;
        let mut sms = [0];
        device.memory().read(DESTINATION, &mut sms).unwrap();
        Ok(sms[0])
    };
    let mut smaller = GpuModel::H100;
    (smaller.sms, smaller.shared_per_block_opt_in) = (58, 101_376);

    assert_eq!(run(&GpuModel::H100, 200_000), Ok(132));
    assert_eq!(run(&smaller, 100_000), Ok(58));
    let refusal = LaunchError::SharedMemory { bytes: 200_000 };
    assert_eq!(run(&smaller, 200_000), Err(refusal));
}

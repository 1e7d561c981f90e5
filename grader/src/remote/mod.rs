//! The client of a course's grading server: `warpgrade login` and `warpgrade check --remote`.

mod address;
mod error;
mod http;
mod logins;
mod pack;
mod server;
mod token;
mod waiting;

pub use self::address::Address;
pub use self::error::RemoteError;
pub use self::http::Patience;
pub use self::logins::Logins;
pub use self::server::{Request, Server};
pub use self::token::Token;
pub use self::waiting::interruptibly;

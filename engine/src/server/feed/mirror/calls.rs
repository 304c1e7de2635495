//! The origin's calls, made again for a mirror's players.

use super::{Mirroring, Rest};
use crate::bits::BitWriter;
use crate::error::{DisconnectReason, Error};
use crate::schema::Caller;
use crate::server::feed::format::{Call, Fault, TickCall};
use crate::server::{Recipients, Server};
use crate::wire;

impl Mirroring {
    /// Makes the tick's unreliable calls, and its reliable ones too if `has_reliable`.
    pub fn make_calls(
        &self,
        server: &mut Server,
        rest: &Rest,
        has_reliable: bool,
    ) -> Result<(), Fault> {
        for TickCall { call, recipients, .. } in &rest.calls {
            let seat = |player| self.seat_of(&server.world, player);
            let recipients = match *recipients {
                Recipients::Player(player) => seat(player).map(Recipients::Player),
                Recipients::AllExcept(player) => {
                    Some(seat(player).map_or(Recipients::All, Recipients::AllExcept))
                }
                others => Some(others),
            };
            let is_wanted = has_reliable || !call.layout(server.world.store.layout())?.reliable;
            if let Some(recipients) = recipients.filter(|_| is_wanted) {
                Self::make_call(server, call, recipients)?;
            }
        }
        Ok(())
    }

    /// A player who does not have the object is passed over, as the origin would withdraw the call too.
    pub(in crate::server::feed) fn make_call(
        server: &mut Server,
        call: &Call,
        to: Recipients,
    ) -> Result<(), Fault> {
        let schema = server.schema().clone();
        let layout = call.layout(schema.layout())?;
        let Ok(entry) = server.world.store.find(call.object) else { return Ok(()) };
        if entry.type_index != call.type_index || layout.caller != Caller::Server {
            return Err(Fault::Malformed);
        }
        let body =
            BitWriter::build(|out| wire::put_args(out, &layout.set, &call.words, &call.long));
        if server.call_with_body(call.object, layout, &body, to) == Err(Error::QueueFull) {
            let player = if let Recipients::Player(own) = to {
                Some(own)
            } else {
                server.owner(call.object)
            };
            player
                .into_iter()
                .for_each(|own| server.end_session(own, DisconnectReason::QueueOverflow));
        }
        Ok(())
    }
}

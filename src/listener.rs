//! Opens the port of a server that runs in a pod.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use tokio::net::TcpListener;

/// A pod may have either kind of address, so "any" means both, unless the kernel has no IPv6.
pub async fn bind(address: SocketAddr) -> std::io::Result<TcpListener> {
    if !address.ip().is_unspecified() {
        return TcpListener::bind(address).await;
    }
    let on_both = || {
        let socket = tokio::net::TcpSocket::new_v6()?;
        socket2::SockRef::from(&socket).set_only_v6(false)?;
        socket.set_reuseaddr(true)?;
        socket.bind((Ipv6Addr::UNSPECIFIED, address.port()).into())?;
        socket.listen(128)
    };
    match on_both() {
        Err(_) => TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await,
        listening => listening,
    }
}

package web

import (
	"errors"
	"net/netip"
	"slices"
	"sync"
	"syscall"
)

var errPrivate = errors.New("it leads to a private or local address, which fetch_url does not visit")

// reserved lists the special-purpose ranges that package netip has no predicate for.
var reserved = sync.OnceValue(func() (prefixes []netip.Prefix) {
	for _, prefix := range []string{
		"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "192.88.99.0/24", "198.18.0.0/15", "240.0.0.0/4",
		"192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32", "3fff::/20", // for documentation
		"168.63.129.16/32",       // Azure's host services
		"2001::/23", "2002::/16", // tunnels to any IPv4 address
	} {
		prefixes = append(prefixes, netip.MustParsePrefix(prefix))
	}
	return prefixes
})

// isPublic reports whether addr belongs to the open internet.
func isPublic(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	if netip.MustParsePrefix("64:ff9b::/96").Contains(addr) { // NAT64 stands for the IPv4 address at its end
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	if addr.Is6() && !netip.MustParsePrefix("2000::/3").Contains(addr) {
		return false
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !within(reserved(), addr)
}

func within(prefixes []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// guard runs just before each connection, on the very address to be dialled. So neither a
// redirect nor a name that changes its answer gets round it.
func (f Fetch) guard(_, address string, _ syscall.RawConn) error {
	target, err := netip.ParseAddrPort(address)
	if err != nil || !isPublic(target.Addr()) && !within(f.Allow, target.Addr().Unmap()) {
		return errPrivate
	}
	return nil
}

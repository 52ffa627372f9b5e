// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <string.h>

#include "lookup.h"

socklen_t address_size(const union ip_address *address)
{
	return address->any.sa_family == AF_INET ? sizeof(address->v4) : sizeof(address->v6);
}

/* An IPv4-mapped address becomes the IPv4 one, which is what RoCE takes it for. */
bool address_import(union ip_address *to, const struct sockaddr *from)
{
	const union ip_address *given = (const union ip_address *)from;

	memset(to, 0, sizeof(*to));
	if (!from || (from->sa_family != AF_INET && from->sa_family != AF_INET6))
		return false;

	if (from->sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&given->v6.sin6_addr)) {
		to->v4 = (struct sockaddr_in){
			AF_INET, given->v6.sin6_port, { given->v6.sin6_addr.s6_addr32[3] }, {}
		};
		return true;
	}
	memcpy(to, from, address_size(given));
	return true;
}

const uint8_t *address_bytes(const union ip_address *address, size_t *count)
{
	*count = address->any.sa_family == AF_INET ? 4 : 16;
	return *count == 4 ? (const uint8_t *)&address->v4.sin_addr : address->v6.sin6_addr.s6_addr;
}

bool address_is_wildcard(const union ip_address *address)
{
	return address->any.sa_family == AF_INET ? !address->v4.sin_addr.s_addr :
						   IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr);
}

bool address_is_link_local(const union ip_address *address)
{
	return address->any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr);
}

int address_nearness(const union ip_address *a, const union ip_address *b)
{
	size_t count, i;
	const uint8_t *ours = address_bytes(a, &count), *theirs = address_bytes(b, &count);

	if (a->any.sa_family != b->any.sa_family)
		return -1;
	for (i = 0; i < count && ours[i] == theirs[i]; i++)
		continue;
	return 8 * i + (i < count ? __builtin_clz(ours[i] ^ theirs[i]) - 24 : 0);
}

bool address_same_host(const union ip_address *a, const union ip_address *b)
{
	return address_nearness(a, b) == (a->any.sa_family == AF_INET ? 32 : 128);
}

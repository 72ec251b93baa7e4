"""The names that people and public data sets give to columns."""

import re

_USER = (
    "user userid uid customer customerid custid customerno customernumber customerkey visitor "
    "visitorid client clientid member memberid reviewerid buyerid shopperid personid profileid "
    "userpseudoid anonymousid distinctid"
)
_ITEM = (
    "item itemid iid aid itemno itemcode product productid productcode productno productkey sku "
    "skuid stockcode article articleid asin parentasin isbn movie movieid bookid trackid songid "
    "artistid videoid animeid businessid recipeid gameid contentid listingid newsid docid"
)

# The names after a slash count only in a table that has none of those before it.
USUAL_NAMES = {
    "user": f"{_USER} / username customername accountid queryid qid query",
    "item": f"{_ITEM} / itemname productname track song artist book appid",
    "time": "time timestamp ts date datetime eventtime eventdate eventtimestamp eventts tdat "
    "invoicedate orderdate ordertime orderedat purchasedate purchasetime purchasedat createdat "
    "transactiondate transactiontime unixreviewtime unixtimestamp unixtime occurredat "
    "/ day dt ratedat reviewdate reviewtime dateadded",
    "rating": "rating stars starrating bookrating userrating / overall",
    "quantity": "quantity qty / units",
    "price": "price unitprice / itemprice",
    "event": "event eventtype eventname action actiontype behavior behaviour behaviortype "
    "behaviourtype interactiontype / type",
    "session": "session sessionid usersession visitid gasessionid",
    "order": "order orderid orderno ordernumber invoice invoiceid invoiceno transactionid basketid",
    "position": "position timeframe addtocartorder / sequence seq step",
    "id": "id",
    "title": "title / movietitle booktitle name productname prodname itemname / description",
    "released": "released releasedate releasedat launchdate launchedat publishedat publishdate",
    "available_from": "availablefrom availablesince validfrom",
    "available_until": "availableuntil availableto validuntil validto discontinuedat",
    "items": "items itemids products productids recommendations recs recommended "
    "recommendeditems predictions prediction labels topk",
    "rank": "rank position ranking / pos rnk",
    "score": "score scores prediction / predictedrating predicted pred estimate est probability "
    "/ rating",
    "cutoff": "cutoff cutoffdate",
    "relevance": "relevance rel gain grade",
    "label": "label / clicked click",
}
# Patterns, of which the first that fits some column wins.
_TRAITS = {
    "category": "categor(y|ies)(id|name)? genres? department class "
    ".*(categor|genre|department|aisle).*",
    "creator": "creators?(id)? artist author brand seller vendor director publisher "
    "(creator|artist|author|brand|seller|vendor|director|publisher)(s|id|name)",
}
_KNOWN = {name for names in USUAL_NAMES.values() for name in names.split()} - {"/"}


def plain(name: str) -> str:
    """A name without its case, its spacing, a unit in brackets or a RecBole type."""
    bare = re.sub(r"(?<=\S)\s*(\(.*\)|\[.*\]|:(token|float)(_seq)?)\s*$", "", name.lower())
    return re.sub(r"[\W_]", "", bare)


def column_called(name: str | None, columns: list[str]) -> str | None:
    """The column with this name, in any case or spacing, or with this number."""
    if name is None or name in columns:
        return name
    return next((c for c in columns if plain(c) in (plain(name), f"column{name}")), None)


def trait_column(trait: str, columns: list[str]) -> str | None:
    """The item attribute that is likeliest to hold each item's `category` or `creator`."""
    names = _TRAITS[trait].split()
    return next((one for name in names for one in columns if re.fullmatch(name, plain(one))), None)


def is_usual(name: str) -> bool:
    """Whether some role goes by this name."""
    return plain(name) in _KNOWN


def named_like(role: str, columns: list[str], usual: str | None = None) -> list[str]:
    """The columns that have one of a role's usual names. `user_id` outranks `user`."""
    for names in (usual or USUAL_NAMES[role]).split("/"):
        if found := [column for column in columns if plain(column) in names.split()]:
            return [column for column in found if f"{plain(column)}id" not in map(plain, found)]
    return []

"""The live page's routes."""

from aiohttp import web

routes = web.RouteTableDef()
